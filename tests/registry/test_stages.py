import pytest

from manypaths import InputError, Trials
from registry.sweeps import judge, noise, result


def on_paper(registry, status):
    document = registry.document(registry.stage("s").run_id)
    links = (
        document.get("links")
        or result(links=dict.fromkeys(["synthetic", "stress", "walk_forward"], "not_run"))["links"]
    )
    document["links"] = links | {"paper": {"status": status}}
    return registry.record("s", command="paper", document=document, seed=0, policy=None)


def stage_of(registry):
    found = registry.stage("s")
    return found.stage, found.run_id


def assert_stopped(registry, words):
    assert stage_of(registry) == ("research", None)
    assert words in registry.stage("s").reason


def test_a_new_name_is_in_research(registry):
    assert_stopped(registry, "No run or audit")


def test_only_all_five_links_make_a_live_candidate(registry):
    judge(registry, noise(), links={})
    assert stage_of(registry) == ("cleared for paper", 1)
    on_paper(registry, "inconclusive")
    assert stage_of(registry) == ("paper", 1)
    on_paper(registry, "pass")
    assert stage_of(registry) == ("live candidate", 1)
    judge(registry, noise(), links={})
    judge(registry, noise(), fields={"hurdle_stated": False})
    assert stage_of(registry) == ("live candidate", 1)


def test_an_audit_clears_only_with_a_stated_hurdle_and_never_makes_a_live_candidate(registry):
    judge(registry, noise(), fields={"hurdle_stated": False})
    assert_stopped(registry, "--benchmark")
    judge(registry, noise())
    assert stage_of(registry) == ("cleared for paper", 2)
    on_paper(registry, "pass")
    assert stage_of(registry) == ("paper", 2)
    assert "synthetic, stress, walk_forward" in registry.stage("s").reason
    judge(registry, noise(), links={})
    assert stage_of(registry) == ("cleared for paper", 4)


def test_an_audit_cannot_get_round_a_failed_link(registry):
    judge(registry, noise(), verdict="fail", links={"stress": "fail"}, fields={"failed_rules": ["stress"]})
    assert_stopped(registry, "Run 1 failed: stress")
    judge(registry, noise())
    assert_stopped(registry, "the stress link failed in run 1")
    judge(registry, noise(seed=1), links={})
    assert stage_of(registry) == ("cleared for paper", 3)


@pytest.mark.parametrize(("verdict", "words"), [("fail", "Run 2 failed: PBO"), ("inconclusive", "was inconclusive")])
def test_a_later_verdict_withdraws_a_clearance(registry, verdict, words):
    judge(registry, noise(), links={})
    judge(registry, noise(), verdict=verdict)
    assert_stopped(registry, words)


def test_a_new_trial_withdraws_a_clearance_and_a_repeated_one_does_not(registry):
    judge(registry, noise(), links={}, source_hash="a")
    registry.log("s", {"lookback": 10}, noise()[10])
    assert stage_of(registry) == ("cleared for paper", 1)
    registry.log("s", {"lookback": 99}, None)
    assert_stopped(registry, "trials added since: 1")


def test_a_failed_paper_record_cannot_be_rerolled(registry):
    judge(registry, noise(), links={})
    on_paper(registry, "fail")
    assert_stopped(registry, "paper link failed in run 2")
    assert registry.overview()[0]["last_verdict"] == "fail"
    judge(registry, noise(), links={})
    assert_stopped(registry, "repeats the same backtest")
    judge(registry, noise(seed=1), links={})
    assert stage_of(registry) == ("cleared for paper", 4)
    assert "failed on paper" in registry.stage("s").reason


def test_a_paper_record_of_a_replaced_candidate_promotes_nothing(registry):
    judge(registry, noise(), links={})
    old = result(links={"paper": "pass"})
    judge(registry, noise(seed=1), links={})
    registry.record("s", command="paper", document=old, seed=0, policy=None)
    assert stage_of(registry) == ("cleared for paper", 2)


@pytest.mark.parametrize("rival", [{"data": noise(seed=1)}, {"data": noise(), "extra_trials": 5}])
@pytest.mark.parametrize("with_pool", [True, False])
def test_a_count_that_went_stale_while_judging_clears_nothing(registry, rival, with_pool):
    mine = Trials(noise())
    pool = registry.pool("s", mine)
    judge(registry, **rival)
    terms = {"seed": 0, "policy": None, "pool": pool if with_pool else None}
    registry.record("s", command="audit", document=result(trials=pool.count), trials=mine, **terms)
    assert_stopped(registry, "passed on a count of 8 trials")
    judge(registry, mine)
    assert stage_of(registry) == ("cleared for paper", 3)


def test_a_chosen_window_cannot_clear_a_name_that_failed_on_the_whole_record(registry):
    judge(registry, noise(), verdict="fail")
    judge(registry, noise(seed=1).iloc[100:200])
    assert_stopped(registry, "leaves out dates that were searched before, and run 1 failed")
    judge(registry, noise(seed=1))
    assert stage_of(registry) == ("cleared for paper", 3)


def test_a_paper_record_is_no_change_of_hurdle(registry):
    judge(registry, noise(), links={})
    judge(registry, noise(), fields={"hurdle": "SPY"})
    on_paper(registry, "pass")
    assert registry.terms("s", hurdle="SPY").changes == ("Run 2 changed the hurdle from cash to SPY.",)


def test_an_audit_that_finds_duplicates_after_trimming_is_not_stale(registry):
    judge(registry, noise(), fields={"trials": 6})
    assert stage_of(registry) == ("cleared for paper", 1)


def test_the_first_run_fixes_the_terms_and_every_change_stays_on_show(registry):
    def terms(**asked):
        found = registry.terms("s", **asked)
        return found.seed, found.policy, list(found.changes)

    assert terms(seed=None, policy=None) == (0, None, [])
    assert terms(seed=7, policy={"max_pbo": 0.5}) == (7, {"max_pbo": 0.5}, [])
    judge(registry, noise(), seed=7, policy={"max_pbo": 0.5})
    assert terms() == terms(seed=7, select="winner") == (7, {"max_pbo": 0.5}, [])
    assert terms(seed=0, hurdle="SPY")[2] == [
        "This run changed the seed from 7 to 0.",
        "This run changed the hurdle from cash to SPY.",
    ]
    judge(registry, noise(), seed=2**70, policy={"max_pbo": 0.9}, fields={"select": "blend"})
    judge(registry, noise(), seed=7, policy={"max_pbo": 0.9}, fields={"select": "blend"})
    assert terms()[2] == [
        f"Run 2 changed the seed from 7 to {2**70}.",
        "Run 2 changed the selection from winner to blend.",
        "Run 2 changed the policy: max_pbo from 0.5 to 0.9.",
        f"Run 3 changed the seed from {2**70} to 7.",
    ]


@pytest.mark.parametrize(
    "bad",
    [
        {"name": ""},
        {"name": "a\nb"},
        {"name": "\udcff"},
        {"command": "drop"},
        {"document": {"verdict": "pass"}},
        {"document": result(extra=object())},
        {"document": result(), "command": "run"},
        {"policy": {"max_pbo": float("nan")}},
        {"seed": -1},
        {"extra_trials": -1},
        {"trials": [[0.1]]},
        {"data_hash": 5},
    ],
)
def test_a_bad_record_is_refused_before_any_file_is_made(registry, bad):
    good = {"name": "s", "command": "audit", "document": result(), "seed": 0, "policy": None}
    with pytest.raises(InputError):
        registry.record(**(good | bad))
    assert not registry.path.parent.exists()
