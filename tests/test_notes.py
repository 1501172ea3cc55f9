import json
import pickle

import forestep as fs
from forestep.notes import Kind, Note
from forestep.report.trading.bar_notes import brief_notes, reading_notes, synthetic_notes


def test_a_note_is_text_and_keeps_its_kind_when_pickled():
    note = Note("Left out A.", Kind.LEFT_OUT, "A")
    assert json.dumps([note]) == '["Left out A."]'
    again = pickle.loads(pickle.dumps(note))
    assert (again, again.kind, again.subject) == ("Left out A.", Kind.LEFT_OUT, "A")


def test_words_that_resemble_a_kind_decide_nothing():
    made_up = fs.sample_bars(30)
    texts = ("Left out 3 bars of B from the morning.", str(made_up.notes[0]))
    universe = {"A": made_up.replaced({"notes": ()}), "B": made_up.replaced({"notes": texts})}
    assert brief_notes(universe)[1:] == [f"B: {text}" for text in texts]
    assert not synthetic_notes(universe)
    assert len(reading_notes(universe)) == 3
    assert synthetic_notes({"A": made_up}) == list(made_up.notes)
    assert not reading_notes({"A": made_up})
