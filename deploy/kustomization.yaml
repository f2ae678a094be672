# kubectl apply --namespace NAMESPACE --kustomize deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [mlflow.yaml]
images:
  # The same as kubeflow.image in params.yaml.
  - name: flawline
    newName: registry.plant.example/flawline
    newTag: cpu
