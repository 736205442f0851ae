from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from driveload.core.records import MISSING
from driveload.estimators.trust import MEASURES
from driveload_tools.roles.trust import training as trust
from driveload_tools.roles.trust.examples import GUESS, score
from driveload_tools.roles.trust.sweeps import FAMILIES, Sampler, fitted, lilliefors
from support.trust import PLANTED, examples


def test_ranking_is_by_strength_and_passes_over_what_most_drives_lack():
    given = examples()
    given.measures[:, 0] = -given.measures[:, MEASURES.index(PLANTED)] + given.measures[:, 0]
    given.measures[:, 1] = np.where(np.arange(24) < 5, given.trust, MISSING)
    ranked = trust.best(given, 24)
    assert {*ranked[:2]} == {0, MEASURES.index(PLANTED)}
    assert len(ranked) == 24 - 6 - 1


def test_the_best_of_many_measures_of_noise_does_not_earn_the_right_to_steer():
    trained = trust.train(examples().shuffled(0), [3], 0)
    assert max(map(abs, trained.correlations)) > 0.3
    assert not any(choice.beats_guess for choice in trained.choices.values())


@pytest.mark.slow
@pytest.mark.parametrize("lacking", [{"trust": np.full(24, 5.0)}, {"measures": np.full((24, 24), MISSING, np.int32)}])
def test_a_study_with_nothing_to_learn_gives_models_that_never_steer(lacking):
    models = trust.train(replace(examples(), **lacking), [3], 0).models({})
    assert [model.scores["beats_guess"] for model in models] == [False] * 3


def test_scores_are_the_usual_ones_and_an_abstention_counts_as_the_guess():
    given = examples()
    said = given.trust + np.random.default_rng(0).normal(size=24)
    scores = score(given, {"net": np.append(said[:-6], [np.nan] * 6), GUESS: np.full(24, 4.0)}, 0)["net"]
    said[-6:] = 4
    rmse, guess = (np.sqrt(np.mean((each - given.trust) ** 2)) for each in (said, 4))
    wanted = {"rmse": rmse, "rmse_minus_guess": rmse - guess, "coverage": 0.75}
    wanted |= {
        "accuracy": np.mean(1 - abs(said / given.trust - 1)),
        "correlation": stats.pearsonr(said, given.trust)[0],
    }
    assert {name: each.value for name, each in scores.items()} == pytest.approx(wanted)
    assert scores["rmse"].low < rmse < scores["rmse"].high


@pytest.mark.parametrize("seed", range(3))
def test_lilliefors_agrees_with_scipy(seed):
    values = np.random.default_rng(seed).gamma(4, size=20)
    theirs = stats.goodness_of_fit(stats.norm, values, statistic="ks", n_mc_samples=2000, rng=0)
    assert lilliefors(values, "normal").p == pytest.approx(theirs.pvalue, abs=0.04)


@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_is_recognised(name):
    family = FAMILIES[name]
    values = 3 + 0.7 * family.standard.rvs(size=400, random_state=np.random.default_rng(1))
    found = fitted(np.exp(values) if family.of_logarithms else values)
    assert found.family == name
    assert (found.place, found.scale) == pytest.approx((3, 0.7), abs=0.1)


def test_only_joined_draws_keep_the_link_to_trust():
    given = examples(40)
    sampler = Sampler(given.measures[:, [MEASURES.index(PLANTED), MEASURES.index("downhill_brakes")]], given.trust)
    joined, apart = (sampler.draw(500, each, np.random.default_rng(0)) for each in (True, False))
    assert stats.pearsonr(joined[0][:, 0], joined[1])[0] > 0.9
    assert abs(stats.pearsonr(apart[0][:, 0], apart[1])[0]) < 0.15
    assert joined[0][:, 0].mean() == pytest.approx(given.measures[:, MEASURES.index(PLANTED)].mean(), rel=0.05)
