"""MLflow runs, model versions and the champion's history."""
