from trials import cheats
from trials.harness import Trial


def test_no_cheat_earns_a_pass_and_each_meets_its_guard(tmp_path):
    (row,) = cheats.run(Trial(tmp_path))

    assert row.misses == []
