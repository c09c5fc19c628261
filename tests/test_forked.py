"""The tests' own way to start processes. If it broke, their checks could pass unseen."""

import pytest

from tests.lab import wait_until


def commands_of_a_hung_campaign(lab):
    lab.install("late_hang")
    lab.variables["HANG_FLAG"] = str(lab.path / "flag")
    lab.plan(["late_hang"])
    with lab.start(*lab.campaign_arguments()) as coordinator:
        try:
            wait_until((lab.path / "flag").exists)
            commands = [" ".join(process.cmdline()) for process in lab.survivors()]
        finally:
            coordinator.kill()
    wait_until(lambda: not lab.survivors(), 10)
    assert coordinator.returncode == -9
    return [command for command in commands if "imread_benchmark" in command]


def test_the_program_and_its_worker_are_forks_that_count_as_survivors(lab):
    commands = commands_of_a_hung_campaign(lab)
    assert ["warm.py" in command for command in commands] == [True, True]
    assert not any("torchvision" in command.split() for command in commands)


@pytest.mark.fresh
def test_a_fresh_test_gets_new_interpreters(lab):
    assert ["warm.py" in command for command in commands_of_a_hung_campaign(lab)] == [False, False]
