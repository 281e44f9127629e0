# See docs/kubernetes.md. The Secret `spanwise` is yours to make.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - api.yaml
  - worker.yaml
images:
  - name: spanwise
    newName: registry.example/spanwise
    newTag: 0.3.0
configMapGenerator:
  - name: spanwise
    literals:
      - SPANWISE_STORAGE_URL=s3://bucket/spanwise
      - AWS_REGION=us-east-1
      - SPANWISE_SECRETS_DIR=/run/secrets/spanwise
      - SPANWISE_JOB_WORKERS=1
      - SPANWISE_MAX_MEMORY_BYTES=3000000000
