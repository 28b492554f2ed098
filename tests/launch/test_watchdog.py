"""With the user's computer asleep or gone, a rented slice still deletes itself."""

import signal
import time


def test_a_job_that_finishes_while_the_laptop_sleeps_deletes_its_slice_and_is_reported(cloud):
    launcher = cloud.rent("--idle-minutes=0.1")
    cloud.wait_for_starts(1)
    launcher.process.send_signal(signal.SIGSTOP)
    time.sleep(8)
    assert cloud.slices(), "a slice with a running job is not idle"
    cloud.end_job(0)
    cloud.wait_for(lambda: not cloud.slices())
    launcher.process.send_signal(signal.SIGCONT)
    launcher.ends(0, "finished")
    assert len(cloud.calls("create")) == 1


def test_a_slice_that_arrives_after_the_launcher_has_died_deletes_itself(cloud):
    cloud.fault("no-capacity")
    launcher = cloud.rent("--idle-minutes=0.01")
    cloud.wait_for(lambda: "WAITING_FOR_RESOURCES" in launcher.output)
    launcher.process.kill()
    cloud.fault("no-capacity", on=False)
    cloud.launch("status", "urdu").ends(0)  # the stand-in fills a request when it is looked at
    cloud.wait_for(lambda: not cloud.slices())
    assert cloud.calls("delete", "urdu", on_worker=True)


def test_a_job_that_never_ends_loses_its_slice_at_the_age_limit(cloud):
    cloud.rent("--max-hours=0.0005").ends(1, "was deleted")
    assert cloud.slices() == {} and len(cloud.calls("create")) == 1
