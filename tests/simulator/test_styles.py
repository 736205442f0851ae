import pytest

from driveload.core.assisted import ADAPTATIONS, STYLES, Adapter


def visited(adaptation, question, values):
    adapter, places = Adapter(adaptation, "less_defensive"), []
    for value in values:
        if question:
            adapter.answer(question, value)
        else:
            adapter.estimate(value)
        places.append(STYLES.index(adapter.style))
    return places


def test_trust_moves_the_style_once_its_changes_add_up_to_two():
    assert visited("trust", "trust_change", [1, -1, 1, 0, 1, 1, 2, -1, -1, -2]) == [1, 1, 1, 1, 2, 2, 3, 3, 2, 1]


@pytest.mark.parametrize(("adaptation", "question"), [("preference", "preference"), ("implicit", None)])
def test_each_preference_moves_it_one_step_and_no_further_than_the_ends(adaptation, question):
    assert visited(adaptation, question, [-1, -1, 0, 1, 1, 1, 1, -1]) == [0, 0, 0, 1, 2, 3, 3, 2]


def test_each_adaptation_heeds_only_its_own_input():
    inputs = ("trust_change", "preference", "trust", None)
    moved = {(way, each) for way in ADAPTATIONS for each in inputs if visited(way, each, [1, 1]) != [1, 1]}
    assert moved == {("trust", "trust_change"), ("preference", "preference"), ("implicit", None)}
