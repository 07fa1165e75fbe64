# Runs every started task on the repository's default branch. The Secret trellis-git gives GIT_PASSWORD (a token).
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: trellis-watcher}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 10Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: trellis-watcher}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: {app.kubernetes.io/name: trellis-watcher}}
  template:
    metadata: {labels: {app.kubernetes.io/name: trellis-watcher}}
    spec:
      serviceAccountName: trellis-watcher
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
      volumes:
        - {name: work, persistentVolumeClaim: {claimName: trellis-watcher}}
      containers:
        - name: watcher
          image: trellis
          workingDir: /work
          command: [tini, --, sh, -ec]
          args:
            - |
              git config --global credential.helper '!f() { echo "username=${GIT_USERNAME:-oauth2}"; echo "password=$GIT_PASSWORD"; }; f'
              [ -d repository ] || { rm -rf cloning; git clone -q "$REPOSITORY" cloning; mv cloning repository; }
              cd repository
              # This checkout holds nobody's work, so it simply follows the default branch.
              while sleep 30; do
                git fetch -q origin && ! git merge-base --is-ancestor origin/HEAD HEAD &&
                  git clean -qfd .trellis/tasks && git reset -q --hard origin/HEAD || true
              done &
              exec trellis watch --executor kubernetes --all --jobs 20 --listen 0.0.0.0:9464
          env:
            - {name: HOME, value: /work}
          envFrom:
            - configMapRef: {name: trellis-watcher}
            - secretRef: {name: trellis-git, optional: true}
          ports: [{name: metrics, containerPort: 9464}]
          readinessProbe: {httpGet: {path: /healthz, port: metrics}}
          resources: {requests: {cpu: 100m, memory: 128Mi}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: work, mountPath: /work}]
