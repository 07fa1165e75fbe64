# The watcher in a namespace of its own. Set the image and the repository here, or in an overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: trellis
resources: [namespace.yaml, rbac.yaml, watcher.yaml]
images:
  - {name: trellis, newName: registry.example/trellis, newTag: YOUR_TAG}
configMapGenerator:
  - name: trellis-watcher
    literals: [REPOSITORY=https://git.example/team/app.git]
