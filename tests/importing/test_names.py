import json

import pytest

from streamsed.errors import DataError
from streamsed.importing.class_lists import read_class_names
from streamsed.importing.names import make_labels, off_by_default, outputs_by_label

NAMES = ["Bark", "Dishes, pots, and pans", "Café"]


def test_names_become_labels_that_can_be_typed_and_all_differ():
    expected = {
        "Didgeridoo": "didgeridoo",
        "Smoke detector, smoke alarm": "smoke_detector",
        "Police car (siren)": "police_car",
        "Whimper": "whimper",
        "Whimper (dog)": "whimper_dog",
        "Bow-wow": "bow_wow",
        "bow wow": "bow_wow_2",
        "../#+": "class",
        "Status": "status_2",
        "घंटी": "घंटी",
    }
    assert make_labels(list(expected)) == list(expected.values())


def test_our_labels_take_the_highest_of_audioset_s_and_the_long_tail_is_off():
    outputs = outputs_by_label(["Bark", "Music", "Dog", "Ding-dong", *(f"Tone {number}" for number in range(60))])
    assert (outputs["dog"], outputs["bark"], outputs["doorbell"]) == ((2, 0), (0,), (3,))
    assert set(outputs) - set(off_by_default(list(outputs))) == {"dog", "doorbell"}


def test_a_tagger_with_few_classes_or_none_of_ours_has_them_all_on():
    assert off_by_default(["dog", "kettle"]) == off_by_default([f"bird_{number}" for number in range(200)]) == ()


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(NAMES),
        "\ufeff" + "\r\n".join(NAMES) + "\r\n\r\n",
        "".join(f"{number} {name}\n" for number, name in enumerate(NAMES)),
        "".join(f'"{name}"\n' for name in ["label", *NAMES]),
        "index,mid,display_name\n" + "".join(f'{number},/m/0,"{name}"\n' for number, name in enumerate(NAMES)),
        "A title\nIndex;Name\n" + "".join(f"{number};{name}\n" for number, name in enumerate(NAMES)),
        "\n".join(NAMES).replace(" ", "\N{NO-BREAK SPACE}"),
        json.dumps(NAMES),
        json.dumps({"id2label": dict(reversed([*enumerate(NAMES)]))}),
    ],
)
def test_a_list_of_classes_in_each_usual_form(tmp_path, text):
    (tmp_path / "classes").write_bytes(text.encode())
    assert read_class_names(tmp_path / "classes", [3], "the tagger") == NAMES


def test_a_header_does_not_make_up_for_a_missing_class(tmp_path):
    (tmp_path / "classes").write_text("label\ndog\ncat\n")
    with pytest.raises(DataError, match="names 2 classes, but the tagger gives 3"):
        read_class_names(tmp_path / "classes", [3], "the tagger")
