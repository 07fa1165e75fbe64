# All that the watcher does. It cannot read Secrets, though whoever may create a Job may mount those of its namespace.
apiVersion: v1
kind: ServiceAccount
metadata: {name: trellis-watcher}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: trellis-watcher}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [get, create, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, create, update, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [create, delete]}
  - {apiGroups: [""], resources: [pods, events], verbs: [list]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: trellis-watcher}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: trellis-watcher}
subjects:
  - {kind: ServiceAccount, name: trellis-watcher}
