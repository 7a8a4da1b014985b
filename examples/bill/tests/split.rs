use bill::split;

#[test]
fn an_even_bill_gives_equal_shares() {
    assert_eq!(split(900, 3), [300, 300, 300]);
}

#[test]
fn nobody_gets_no_shares() {
    assert!(split(900, 0).is_empty());
}
