# One pod, one browser and one log for each episode. Needs Kubernetes 1.29 or later, for native sidecars,
# and a ReadWriteMany claim named tabtrail-logs. Logs land in JOB/EPISODE/POD/ on it, so a retry has its own.
apiVersion: batch/v1
kind: Job
metadata:
  name: shop-eval
spec:
  completionMode: Indexed
  completions: 100
  parallelism: 10
  backoffLimitPerIndex: 1
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        # Always makes it a sidecar: healthy before the agent starts, and stopped cleanly once the agent is done.
        - name: tabtrail
          restartPolicy: Always
          image: tabtrail:local
          args:
            [serve, --label, "run=$(RUN)", --label, "task=$(EPISODE)", --label, "pod=$(POD)", --label, model=example]
          env:
            - { name: MCP_HOST, value: 127.0.0.1 }
            - name: RUN
              valueFrom: { fieldRef: { fieldPath: "metadata.labels['batch.kubernetes.io/job-name']" } }
            - name: EPISODE
              valueFrom: { fieldRef: { fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']" } }
            - name: POD
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
          startupProbe:
            exec: { command: [node, /app/dist/cli/healthcheck.js] }
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 60
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 3Gi }
          securityContext: &confined
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: logs, mountPath: /logs, subPathExpr: "$(RUN)/$(EPISODE)/$(POD)" }
            - { name: scratch, mountPath: /tmp }
        - name: shop
          restartPolicy: Always
          image: tabtrail:local
          args: [demo, shop, --port, "8080"]
          startupProbe:
            exec: { command: [node, -e, "fetch('http://127.0.0.1:8080/login')"] }
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 60
          securityContext: *confined
      containers:
        # Put your own agent here. It gets its episode as JOB_COMPLETION_INDEX, and no way to the log.
        - name: agent
          image: tabtrail:local
          args: [demo, agent, "http://127.0.0.1:18765/mcp", "http://127.0.0.1:8080"]
          securityContext: *confined
      volumes:
        - { name: logs, persistentVolumeClaim: { claimName: tabtrail-logs } }
        # It holds the profile and downloads, and counts toward the memory limit.
        - { name: scratch, emptyDir: { medium: Memory, sizeLimit: 1Gi } }
