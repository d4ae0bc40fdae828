"""From a CSV of labels to a tuned folder, and a gate on other labels: python tune.py [FOLDER]

The messages are made up and model-labelled. Thirty show the steps; a real job wants a few hundred.
"""

import sys
from pathlib import Path

import structgen
from structgen.pipeline import evaluate, tune

HERE = Path(__file__).parent
SCHEMA = HERE / "request.json"
LEAST_F1 = 0.8

folder = sys.argv[1] if len(sys.argv) > 1 else "requests"
report = tune(SCHEMA, HERE / "labels.csv", folder, field="message", overwrite=True)
print(report.verdict)

result = structgen.complete(SCHEMA, "The kite from order K-2024 is torn. Send me another?", model=folder)
for key, value in result.value.items():
    field = result.fields[f"/{key}"]
    print(
        f"{key}: {value!r}, right with probability {field.confidence:.2f}{', review it' * field.needs_review}"
    )

score = evaluate(SCHEMA, HERE / "test.csv", field="message", model=folder)
print(f"F1 on other messages: {score.f1:.2f}")
if score.f1 < LEAST_F1:
    sys.exit(f"failed: F1 is below {LEAST_F1}")
