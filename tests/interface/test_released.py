import interface

from harness import BUILD

RELEASED = set(interface.RELEASED.read_text().splitlines())


def test_no_symbol_flag_or_wire_id_has_gone_or_changed():
    assert {line.split()[0] for line in RELEASED} == {"symbol", "served", "flag", "call", "wire"}
    assert sorted(RELEASED - interface.offered(BUILD)) == []


def test_what_is_new_has_been_recorded():
    assert sorted(interface.offered(BUILD) - RELEASED) == [], "run make record"


def test_the_support_table_is_current():
    assert interface.SUPPORT.read_text() == interface.support_page(BUILD), "run make record"
