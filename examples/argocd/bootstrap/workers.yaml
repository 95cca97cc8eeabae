# One worker for each folder in queues/, with that folder's values.
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: workers
  namespace: argocd
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
    - git:
        repoURL: https://git.example/shop/deploy.git
        revision: HEAD
        directories:
          - path: queues/*
  template:
    metadata:
      name: "{{ .path.basename }}-worker"
    spec:
      project: shop
      source:
        repoURL: https://git.example/shop/deploy.git
        targetRevision: HEAD
        path: charts/worker
        helm:
          valueFiles: ["/{{ .path.path }}/values.yaml"]
          parameters:
            - name: queue
              value: "{{ .path.basename }}"
      destination:
        server: https://kubernetes.default.svc
        namespace: shop
      syncPolicy:
        automated: {prune: true, selfHeal: true}
