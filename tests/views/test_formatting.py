from tabthink.views.formatting import number, percent, value


def test_rounding_hides_neither_a_small_share_nor_a_small_doubt():
    assert list(map(percent, (0, 0.001, 0.5, 0.999, 1))) == ["0%", "<1%", "50%", ">99%", "100%"]


def test_a_label_is_written_whole_and_a_measurement_briefly():
    assert [value(20240), value(1234.5678), value(True)] == ["20240", "1234.5678", "true"]
    assert [number(20240), number(1234.5678), number(0.123456)] == ["20240", "1,235", "0.1235"]
