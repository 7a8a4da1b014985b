from cart import total


def test_prices_add_up():
    assert total([250, 750]) == 1000
