"""Manifests for plain Kubernetes, which has no pipelines of its own.

One pod does the stages as containers in turn. For a stage with GPUs or several workers it starts another Job and waits,
so that these are held only for that long.
"""

from typing import Any

import yaml

from convpipe.pipeline.cluster.places import Place
from convpipe.pipeline.targets.steps import Step, Steps

PORT = 2222
RETRIES = 3
IMAGE_USER = 1000
Manifest = dict[str, Any]
START_JOB = """\
set -eu
kubectl delete job {job} --ignore-not-found --cascade=foreground
kubectl create job {job} --from=cronjob/{job} --dry-run=client -o yaml |
  sed "s/RUN_OF_THE_JOB/$RUN/" | kubectl create -f -
while true; do
  case $(kubectl get job {job} -o 'jsonpath={{.status.conditions[*].type}}') in
    *Complete*) exit 0 ;;
    *Failed*) echo "The stage failed: kubectl logs job/{job}"; exit 2 ;;
  esac
  sleep 5
done
"""


def render(steps: Steps) -> str:
    apart = [step for step in steps.in_order() if step.gpus or step.workers > 1]
    run = {"name": "RUN", "valueFrom": {"fieldRef": {"fieldPath": "metadata.labels['controller-uid']"}}}
    containers = [
        _starter(step, steps, run) if step in apart else _container(step, steps, [run]) for step in steps.in_order()
    ]
    pod = _pod(steps, containers[-1:]) | {"initContainers": containers[:-1]}
    pod |= {"serviceAccountName": steps.name} if apart else {}
    job = _job({"spec": pod}, RETRIES)
    main = _cron_job(steps.name, steps.cron, job) if steps.cron else _manifest("batch/v1", "Job", steps.name, spec=job)
    manifests = [one for step in apart for one in _own_job(step, steps)]
    manifests += [*(_permissions(apart, steps) if apart else []), main]
    return yaml.dump_all(manifests, Dumper=_PlainDumper, sort_keys=False)


def _own_job(step: Step, steps: Steps) -> list[Manifest]:
    job, labels = f"{steps.name}-{step.name}", {"convpipe": f"{steps.name}-{step.name}"}
    place = Place([f"{job}-{rank}.{job}:{PORT}" for rank in range(step.workers)], -1)
    index = "metadata.annotations['batch.kubernetes.io/job-completion-index']"
    variables: list[Manifest] = [{"name": "RUN", "value": "RUN_OF_THE_JOB"}]
    if step.workers > 1:
        variables += [
            {"name": "RANK", "valueFrom": {"fieldRef": {"fieldPath": index}}},
            {"name": "TF_CONFIG", "value": place.tf_config().replace('"index": -1', '"index": $(RANK)')},
        ]
    pod = _pod(steps, [_container(step, steps, variables)]) | {"subdomain": job}
    # When one worker fails they all do, and each counts.
    spec = _job({"metadata": {"labels": labels}, "spec": pod}, 2 * RETRIES * step.workers)
    spec |= {"completionMode": "Indexed", "completions": step.workers, "parallelism": step.workers}
    template = _cron_job(job, "0 0 1 1 *", spec)
    template["spec"]["suspend"] = True  # it never fires: it is what the Job is made from
    if step.workers == 1:
        return [template]
    service = {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": labels, "ports": [{"port": PORT}]}
    # TensorFlow's port runs whatever it is sent, so only the workers may reach it.
    own = {"podSelector": {"matchLabels": labels}}
    policy = own | {"policyTypes": ["Ingress"], "ingress": [{"from": [own]}]}
    return [
        template,
        _manifest("v1", "Service", job, spec=service),
        _manifest("networking.k8s.io/v1", "NetworkPolicy", job, spec=policy),
    ]


def _permissions(apart: list[Step], steps: Steps) -> list[Manifest]:
    group = "rbac.authorization.k8s.io"
    own = {"apiGroups": ["batch"], "resourceNames": [f"{steps.name}-{step.name}" for step in apart]}
    rules = [
        {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["create"]},
        own | {"resources": ["jobs"], "verbs": ["get", "list", "watch", "delete"]},
        own | {"resources": ["cronjobs"], "verbs": ["get"]},
    ]
    role, account = (
        {"apiGroup": group, "kind": "Role", "name": steps.name},
        {"kind": "ServiceAccount", "name": steps.name},
    )
    return [
        _manifest("v1", "ServiceAccount", steps.name),
        _manifest(f"{group}/v1", "Role", steps.name, rules=rules),
        _manifest(f"{group}/v1", "RoleBinding", steps.name, roleRef=role, subjects=[account]),
    ]


def _starter(step: Step, steps: Steps, run: Manifest) -> Manifest:
    script = _literal(START_JOB.format(job=f"{steps.name}-{step.name}"))
    image = {"image": steps.cluster.image, "imagePullPolicy": "IfNotPresent"}
    return {"name": step.name, **image, "command": ["sh", "-c", script], "env": [run]}


def _container(step: Step, steps: Steps, variables: list[Manifest]) -> Manifest:
    cluster = steps.cluster
    wanted = {"cpu": cluster.cpus and str(cluster.cpus), "memory": cluster.memory_gib and f"{cluster.memory_gib}Gi"}
    resources = {"requests": {name: value for name, value in wanted.items() if value}}
    return {
        "name": step.name,
        "image": steps.image(step),
        "imagePullPolicy": "IfNotPresent",  # all steps of a run must be of one version
        "command": ["convpipe", *map(_literal, step.arguments), "--run", "$(RUN)"],
        "env": variables,
        "envFrom": [{"secretRef": {"name": cluster.secret}}] if cluster.secret else [],
        "resources": resources | ({"limits": {"nvidia.com/gpu": str(step.gpus)}} if step.gpus else {}),
        "volumeMounts": [{"name": "shared", "mountPath": str(steps.mount())}],
    }


def _pod(steps: Steps, containers: list[Manifest]) -> Manifest:
    volume = {"name": "shared", "persistentVolumeClaim": {"claimName": steps.cluster.volume}}
    owner = {"fsGroup": IMAGE_USER, "fsGroupChangePolicy": "OnRootMismatch"}  # or a fresh volume would be root's alone
    return {"restartPolicy": "Never", "securityContext": owner, "containers": containers, "volumes": [volume]}


def _job(template: Manifest, retries: int) -> Manifest:
    rules = [
        {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [2, 3]}},  # trying again would not help
        {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
    ]
    return {"backoffLimit": retries, "podFailurePolicy": {"rules": rules}, "template": template}


def _cron_job(name: str, cron: str, job: Manifest) -> Manifest:
    spec = {"schedule": cron, "concurrencyPolicy": "Forbid", "jobTemplate": {"spec": job}}
    return _manifest("batch/v1", "CronJob", name, spec=spec)


def _manifest(version: str, kind: str, name: str, **parts: Any) -> Manifest:
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **parts}


def _literal(text: str) -> str:
    """Kubernetes would expand $(NAME)."""
    return text.replace("$", "$$")


class _PlainDumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True
