import hashlib

from imread_benchmark.core.ids import make_id, name_ranker


def test_an_id_is_the_hash_of_its_kind_and_canonical_json():
    expected = hashlib.sha256(b'plan\0{"a":[1,"\\u00e9"],"b":0.5}').hexdigest()
    assert make_id("plan", {"b": 0.5, "a": (1, "é")}) == expected


def test_an_unset_field_leaves_an_id_standing():
    assert make_id("plan", {"a": 1, "later": None}) == make_id("plan", {"a": 1})
    assert make_id("plan", {"a": 1, "later": 0}) != make_id("plan", {"a": 1})


def test_a_names_rank_is_the_hash_of_the_seed_and_its_text():
    for name, text in (("a/b.jpg", b"a/b.jpg"), ("é", "é".encode()), ("\udce9", rb"\xe9")):
        assert name_ranker(7)(name) == hashlib.sha256(b"7\0" + text).digest()
