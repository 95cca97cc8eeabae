apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: shop
  namespace: argocd
spec:
  sourceRepos: [https://git.example/shop/deploy.git]
  destinations:
    - server: https://kubernetes.default.svc
      namespace: shop
