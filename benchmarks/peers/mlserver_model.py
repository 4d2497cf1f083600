"""Write an MLServer repository with a 30-variable logistic regression, given a folder and three ports."""

import json
import sys
from pathlib import Path

import joblib
import numpy as np
from sklearn.linear_model import LogisticRegression

folder = Path(sys.argv[1])
(http, grpc, metrics) = map(int, sys.argv[2:])
values = np.random.default_rng(0).normal(size=(1000, 30))
joblib.dump(LogisticRegression().fit(values, values[:, 0] > 0), folder / "model.joblib")
model = {
    "name": "risk",
    "implementation": "mlserver_sklearn.SKLearnModel",
    "parameters": {"uri": "model.joblib"},
}
(folder / "model-settings.json").write_text(json.dumps(model))
ports = {"http_port": http, "grpc_port": grpc, "metrics_port": metrics}
(folder / "settings.json").write_text(
    json.dumps({"host": "127.0.0.1", "parallel_workers": 0, "debug": False, **ports})
)
print("null")
