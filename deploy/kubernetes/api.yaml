apiVersion: apps/v1
kind: Deployment
metadata:
  name: spanwise-api
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: spanwise
      app.kubernetes.io/component: api
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9000"
    spec:
      terminationGracePeriodSeconds: 75 # 5 s of serving on, and 60 s for the calls in hand
      automountServiceAccountToken: false
      enableServiceLinks: false # or a Service would set variables that begin like our settings
      shareProcessNamespace: true # so that the pause process reaps orphans
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: api
          image: spanwise
          # Not `command`, since the image's entry point chooses the compiled kernels.
          args: [spanwise, serve, --host, 0.0.0.0, --metrics-port, "9000"]
          envFrom:
            - configMapRef: {name: spanwise}
          env:
            - {name: SPANWISE_RUN_JOBS, value: "false"}
            - {name: SPANWISE_THREADS, value: "2"}
            - {name: SPANWISE_SYNC_WORKERS, value: "2"}
          ports:
            - {name: http, containerPort: 8000}
            - {name: metrics, containerPort: 9000}
          # Five minutes are enough to compile the kernels, should the image's not suit.
          startupProbe:
            httpGet: {path: /serving, port: http}
            periodSeconds: 2
            failureThreshold: 150
          # Not /ready, which would take every pod out of service while PostgreSQL is away.
          readinessProbe:
            httpGet: {path: /serving, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 2
          livenessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: "2", memory: 8Gi, ephemeral-storage: 120Gi}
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
          emptyDir: {sizeLimit: 120Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: spanwise
spec:
  selector:
    app.kubernetes.io/name: spanwise
    app.kubernetes.io/component: api
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: spanwise-api
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: spanwise
      app.kubernetes.io/component: api
