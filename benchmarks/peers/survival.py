"""A survival peer's out-of-fold risks of `event`, as (rows, horizons), and the CPU seconds of each fit.

Arguments: the peer, a CSV file, each row's fold as a digit, and the horizons as JSON.
"""

import json
import sys
import time
import warnings

import numpy as np
import pandas as pd
from hazardous import SurvivalBoost
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv


def read(path):
    """Status 0 is censored, 1 is the event, and the others compete."""
    table = pd.read_csv(path, keep_default_na=False, na_values=[""])
    times = table.pop("time").to_numpy(float)
    outcomes = table.pop("outcome")
    names = ["censored", "event", *sorted(set(outcomes) - {"censored", "event"})]
    text = table.select_dtypes(exclude="number").columns
    table[text] = table[text].astype(object).fillna("blank").astype(str)
    return table, times, outcomes.map(names.index).to_numpy(int)


def encoder():
    numbers = SimpleImputer(strategy="median", add_indicator=True)
    levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")), remainder=levels
    )
    return make_pipeline(columns, StandardScaler())


def partial_likelihood(model, terms, outcome):
    scores = model.predict(terms)
    times = outcome["time"]
    order = np.argsort(-times)
    at_risk = np.logaddexp.accumulate(scores[order])[np.searchsorted(-times[order], -times, side="right") - 1]
    return (scores - at_risk)[outcome["event"]].sum()


def fit_cause(name, terms, outcome):
    if name == "forest":
        return RandomSurvivalForest(100, min_samples_leaf=15, random_state=0).fit(terms, outcome)
    folds = KFold(5, shuffle=True, random_state=0)
    penalties = {"alpha": np.geomspace(1, 1000, 7)}
    search = GridSearchCV(CoxPHSurvivalAnalysis(), penalties, scoring=partial_likelihood, cv=folds)
    return search.fit(terms, outcome).best_estimator_


def fit(name, terms, times, statuses):
    """A function from patients and horizons to their risks."""
    if name == "SurvivalBoost":
        outcome = pd.DataFrame({"event": statuses, "duration": times})
        model = SurvivalBoost(show_progressbar=False, random_state=0).fit(terms, outcome)
        return lambda patients, horizons: model.predict_cumulative_incidence(patients, horizons)[:, 1]
    causes = range(1, statuses.max() + 1)
    models = [fit_cause(name, terms, Surv.from_arrays(statuses == cause, times)) for cause in causes]

    def risks(patients, horizons):
        totals = [model.predict_cumulative_hazard_function(patients, return_array=True) for model in models]
        hazards = np.diff(totals, prepend=0)
        overall = hazards.sum(axis=0)
        ending = -np.diff(np.exp(-overall.cumsum(axis=1)), prepend=1)
        curves = (ending * hazards[0] / overall.clip(1e-300)).cumsum(axis=1)
        return curves[:, np.searchsorted(models[0].unique_times_, horizons, side="right") - 1]

    return risks


def out_of_fold(name, path, folds, horizons):
    table, times, statuses = read(path)
    risks = np.empty((len(table), len(horizons)))
    seconds = []
    for fold in np.unique(folds):
        held = folds == fold
        encode = encoder()
        terms = encode.fit_transform(table[~held])
        start = time.process_time()
        predict = fit(name, terms, times[~held], statuses[~held])
        seconds.append(time.process_time() - start)
        risks[held] = predict(encode.transform(table[held]), horizons)
    return {"risks": risks.tolist(), "seconds": seconds}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    name, path, folds, horizons = sys.argv[1:]
    print(json.dumps(out_of_fold(name, path, np.array(list(folds), int), np.array(json.loads(horizons)))))
