# Fill in a copy that git does not see, and delete the keys that you do not need.
apiVersion: v1
kind: Secret
metadata:
  name: flawline
stringData:
  MLFLOW_TRACKING_URI: http://mlflow:5000
  MLFLOW_ARTIFACTS_DESTINATION: s3://plant/mlflow
  AWS_ENDPOINT_URL: https://s3.plant.example
  AWS_DEFAULT_REGION: us-east-1
  AWS_ACCESS_KEY_ID: CHANGE-ME
  AWS_SECRET_ACCESS_KEY: CHANGE-ME
  # A token that may read the project's repository.
  GIT_USERNAME: CHANGE-ME
  GIT_PASSWORD: CHANGE-ME
  # Where the monitor posts its results.
  FLAWLINE_WEBHOOK: https://chat.plant.example/hooks/CHANGE-ME
  # The content of the private key that `flawline keygen` wrote.
  FLAWLINE_RELEASE_KEY: |
    CHANGE-ME
