"""Time pyAgrum on discrete rows: K2 hill climbing, then one posterior on the network that it found.

Arguments: a CSV of training rows and one of patients, both of states, with the outcome in the first column.
"""

import csv
import json
import statistics
import sys
import time
from pathlib import Path

import pyagrum


def learn(path):
    learner = pyagrum.BNLearner(path)
    learner.setNumberOfThreads(1)
    learner.useGreedyHillClimbing()
    learner.useScoreK2()
    start = time.process_time()
    graph = learner.learnDAG()
    seconds = time.process_time() - start
    learner.useScoreLog2Likelihood()
    learner.useSmoothingPrior(1)
    return seconds, learner.learnParameters(graph)


def ask(network, outcome, patients):
    engine = pyagrum.LazyPropagation(network)
    engine.setNumberOfThreads(1)
    engine.addTarget(outcome)
    start = time.process_time()
    for patient in patients:
        engine.setEvidence(patient)
        engine.posterior(outcome)
    return (time.process_time() - start) / len(patients)


pyagrum.setNumberOfThreads(1)
fits = [learn(sys.argv[1]) for _ in range(3)]
header, *rows = csv.reader(Path(sys.argv[2]).read_text().splitlines())
patients = [dict(zip(header[1:], row[1:], strict=True)) for row in rows]
posteriors = [ask(fits[0][1], header[0], patients) for _ in range(3)]
print(
    json.dumps({"fit": statistics.median(fit[0] for fit in fits), "posterior": statistics.median(posteriors)})
)
