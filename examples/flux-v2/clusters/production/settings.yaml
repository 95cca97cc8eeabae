# It is read from git, so flux-system need not exist.
apiVersion: v1
kind: ConfigMap
metadata:
  name: cluster-settings
  namespace: flux-system
data:
  domain: shop.example
  replicas: "2"
