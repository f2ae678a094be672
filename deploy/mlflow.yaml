# The registry: MLflow's server, with its database on a volume and its artifacts in S3.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: mlflow
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 5Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mlflow
spec:
  # SQLite takes one server at a time.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app: mlflow
  template:
    metadata:
      labels:
        app: mlflow
        # The pipelines' pods are outside Kubeflow's mesh, which would turn them away.
        sidecar.istio.io/inject: "false"
    spec:
      automountServiceAccountToken: false
      # Or Kubernetes sets MLFLOW_PORT, which means something else to MLflow.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: mlflow
          # The pipelines' image, so that server and clients are of one version.
          image: flawline:cpu
          command:
            - mlflow
            - server
            - --backend-store-uri=sqlite:////database/mlflow.db
            - --host=0.0.0.0
            - --port=5000
            - --workers=2
            - --allowed-hosts=mlflow:5000,localhost:*,127.0.0.1:*
          env:
            - {name: MLFLOW_DISABLE_TELEMETRY, value: "true"}
            - {name: MLFLOW_MODEL_CATALOG_URI, value: ""}
            - {name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION, value: "false"}
            - name: MLFLOW_ARTIFACTS_DESTINATION
              valueFrom:
                secretKeyRef: {name: flawline, key: MLFLOW_ARTIFACTS_DESTINATION}
            - name: AWS_ACCESS_KEY_ID
              valueFrom:
                secretKeyRef: {name: flawline, key: AWS_ACCESS_KEY_ID, optional: true}
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom:
                secretKeyRef: {name: flawline, key: AWS_SECRET_ACCESS_KEY, optional: true}
            - name: AWS_ENDPOINT_URL
              valueFrom:
                secretKeyRef: {name: flawline, key: AWS_ENDPOINT_URL, optional: true}
            - name: AWS_DEFAULT_REGION
              valueFrom:
                secretKeyRef: {name: flawline, key: AWS_DEFAULT_REGION, optional: true}
          ports:
            - containerPort: 5000
          readinessProbe:
            httpGet: {path: /health, port: 5000}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: database, mountPath: /database}
      volumes:
        - name: database
          persistentVolumeClaim:
            claimName: mlflow
---
apiVersion: v1
kind: Service
metadata:
  name: mlflow
spec:
  selector:
    app: mlflow
  ports:
    - port: 5000
---
# The server asks for no login, so only this namespace's pods may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: mlflow
spec:
  podSelector:
    matchLabels:
      app: mlflow
  ingress:
    - from:
        - podSelector: {}
