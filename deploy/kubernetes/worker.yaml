apiVersion: apps/v1
kind: Deployment
metadata:
  name: spanwise-worker
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: spanwise
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9000"
    spec:
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      enableServiceLinks: false # or a Service would set variables that begin like our settings
      shareProcessNamespace: true # so that the pause process reaps orphans
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: spanwise
          # Not `command`, since the image's entry point chooses the compiled kernels.
          args: [spanwise, worker, --host, 0.0.0.0, --port, "9000"]
          envFrom:
            - configMapRef: {name: spanwise}
          env:
            - {name: SPANWISE_THREADS, value: "2"}
          ports:
            - {name: metrics, containerPort: 9000}
          # Five minutes are enough to compile the kernels, should the image's not suit.
          startupProbe:
            httpGet: {path: /serving, port: metrics}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /health, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {memory: 8Gi}
          # The root stays writable: Numba passes over a cache that it cannot write to.
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /run/secrets/spanwise, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: secrets
          secret: {secretName: spanwise, defaultMode: 288} # 0440
        - name: scratch
          emptyDir: {sizeLimit: 10Gi}
