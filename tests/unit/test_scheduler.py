"""The job graph, with jobs that do no work."""

import itertools

from idle_cluster import IdleCluster, schedule

from benchmark.evaluation.jobs import Score

SCENARIOS = ["ofdm-cdl-c-to-umi", "ofdm-qpsk-to-16qam", "ofdm-umi-to-cdl"]


def test_scenarios_overlap_and_a_shared_model_is_trained_once():
    cluster = IdleCluster(64, seconds=0)
    plans = schedule(SCENARIOS, cluster, overrides={"max_frames": 256})
    assert {row.as_record().status for plan in plans for row in plan.rows} == {"complete"}
    assert len(cluster.shared_trainings) == len(set(cluster.shared_trainings)) == 2  # on CDL-C and on UMi
    before_scoring = itertools.takewhile(lambda job: not isinstance(job, Score), cluster.jobs)
    assert len({job.target.domain for job in before_scoring if job.target}) == len(SCENARIOS)
