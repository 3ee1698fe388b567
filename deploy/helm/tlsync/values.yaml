image:
  repository: "" # Required. No image is published: build the Dockerfile and push it.
  tag: "" # The chart's appVersion.
  pullPolicy: IfNotPresent

# Each named set of streams gets a Service, and either one pod with a volume or, with a state in
# PostgreSQL, two replicas. A set takes any key of `defaults`: mappings are merged, and lists replace.
# See examples/.
sets: {}

defaults:
  # The sidecar's configuration, less `listen`. It goes into a ConfigMap, so write secrets as
  # ${NAME}, or as files of `secret`. `state` is left out, or is a postgresql:// URL. Unless that
  # names a schema, each set gets its own. The links and commands in alerts use `external_url`: by
  # default the set's Service, so give a set its own if people reach it through an ingress.
  config: {}
  secret: "" # The name of a Secret to mount at /run/secrets/tlsync.
  env: []
  envFrom: []
  # The sidecar form: the receiver's containers, which then share the pod.
  beside: []
  persistence: # Not used with a state in PostgreSQL.
    enabled: true # Required where there are brakes or stop_on_gap.
    size: 5Gi
    storageClass: "" # The cluster's default.
    accessMode: ReadWriteOnce
  # A volume for the streams' vaults: their max_bytes together, and 100Mi more.
  vault:
    size: "" # None: the vaults share the state's volume.
    storageClass: "" # The cluster's default.
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  scheme: http # https, where config.web_config turns TLS on.
  probe: http # tcp, where it requires a client certificate: the kubelet has none to show.
  volumes: []
  volumeMounts: []
  podLabels: {}
  podAnnotations: {}
  # More keys of the pod's spec, such as nodeSelector, tolerations and imagePullSecrets.
  podSpec: {}

# These two need the Prometheus Operator. `labels` are those by which Prometheus selects them.
podMonitor:
  enabled: false
  labels: {}
  endpoint: # More keys of the endpoint, such as tlsConfig and basicAuth.
    interval: 5s
prometheusRule:
  enabled: false # In one release for each Prometheus: the rules cover every sidecar.
  labels: {}
  interval: 5s
  # freshnessObjective: 0.999 # In place of the rules' own.

# A ConfigMap for each dashboard, for the sidecar of Grafana's chart to find.
dashboards:
  enabled: false
  labels: {grafana_dashboard: "1"}
