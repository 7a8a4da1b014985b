//! Writes CSV in which text stays text in a spreadsheet.

/// A spreadsheet takes a cell that begins with one of these for a formula.
const FORMULA_SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

fn cell(text: &str) -> String {
    let text = text.replace(|letter: char| letter.is_control() && letter != '\n', " ");
    let mark = if text.trim_start().starts_with(FORMULA_SIGNS) { "'" } else { "" };
    // Some spreadsheets split at semicolons.
    match text.contains([',', ';', '"', '\n']) {
        true => format!("\"{mark}{}\"", text.replace('"', "\"\"")),
        false => format!("{mark}{text}"),
    }
}

/// Each row ends with a line break.
pub fn csv(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    rows.into_iter().map(|row| Vec::from_iter(row.iter().map(|text| cell(text))).join(",") + "\n").collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_cell_is_a_formula_or_ends_early() {
        let row = ["=1+1", "\t@SUM(A1)", "＝A1", "a;=b", "say \"no\",\nthen", "1.5", ""].map(str::to_owned);
        assert_eq!(super::csv([row.to_vec()]), "'=1+1,' @SUM(A1),'＝A1,\"a;=b\",\"say \"\"no\"\",\nthen\",1.5,\n");
    }
}
