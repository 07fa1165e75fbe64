//! Jobs on a real etcd, kube-apiserver and kube-controller-manager. `node.py` plays the node.

use std::net::TcpListener;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::*;

const SOURCE: &str = env!("CARGO_MANIFEST_DIR");
const SETTINGS: &str = "limits: {retries: 200, iterations: 3}\nwatch: {poll: 2s}\nkubernetes: {image: trellis, secrets: [keys], resources: {limits: {memory: 1Gi}}}";

/// In the order in which they are ended.
struct Cluster {
    _node: Background,
    _controllers: Background,
    api: Background,
    _etcd: Background,
    api_command: String,
}

fn background(repo: &Repo, command: &str) -> Background {
    let script = format!("cd $OUT/k8s && exec {command} >>log 2>&1");
    Background(
        repo.command("sh")
            .args(["-c", &script])
            .stdout(Stdio::null())
            .spawn()
            .unwrap(),
    )
}

fn admin(repo: &Repo, args: &str) -> Ran {
    repo.try_sh(&format!(
        "kubectl --kubeconfig $OUT/k8s/admin -n trellis {args}"
    ))
}

fn await_api(repo: &Repo) {
    eventually("the API server", || {
        admin(repo, "get --raw /readyz").code == 0
    });
}

impl Cluster {
    /// Applies the kustomization, and points `repo` at the cluster as the watcher's service account.
    fn start(repo: &mut Repo) -> Self {
        let [client, peer, port] = [(); 3]
            .map(|()| TcpListener::bind("127.0.0.1:0").unwrap())
            .map(|listener| listener.local_addr().unwrap().port());
        let url = format!("https://127.0.0.1:{port}");
        let kubeconfig = |token: &str| {
            json!({
                "apiVersion": "v1", "kind": "Config", "current-context": "c",
                "clusters": [{"name": "c", "cluster": {"server": url, "insecure-skip-tls-verify": true}}],
                "users": [{"name": "u", "user": {"token": token}}],
                "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u", "namespace": "trellis"}}],
            })
        };
        repo.write("../k8s/admin", kubeconfig("testtoken").to_string());
        repo.write(
            "../k8s/tokens.csv",
            "testtoken,admin,1,\"system:masters\"\n",
        );
        repo.sh("openssl genrsa -out ../k8s/sa.key 2048");
        let etcd_url = format!("http://127.0.0.1:{client}");
        let _etcd = background(
            repo,
            &format!(
                "etcd --data-dir data --listen-client-urls {etcd_url} --advertise-client-urls {etcd_url} --listen-peer-urls http://127.0.0.1:{peer}"
            ),
        );
        let api_command = format!(
            "kube-apiserver --etcd-servers {etcd_url} --cert-dir certs --secure-port {port} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 \
             --endpoint-reconciler-type none --service-account-key-file sa.key --service-account-signing-key-file sa.key \
             --service-account-issuer https://localhost --token-auth-file tokens.csv --authorization-mode RBAC --service-cluster-ip-range 10.0.0.0/24"
        );
        let api = background(repo, &api_command);
        await_api(repo);
        let controllers = "job,garbagecollector,serviceaccount,pvc-protection";
        let _controllers = background(
            repo,
            &format!(
                "kube-controller-manager --kubeconfig admin --leader-elect=false --secure-port 0 --controllers {controllers}"
            ),
        );
        admin(repo, &format!("apply -k {SOURCE}/manifests/kubernetes")).exits(0);
        admin(repo, "create secret generic keys --from-literal=OUT=$OUT --from-literal=MODEL_KEY=dummy-from-a-secret")
            .exits(0);
        repo.write(
            "../k8s/watcher",
            kubeconfig(
                admin(repo, "create token trellis-watcher")
                    .exits(0)
                    .stdout
                    .trim(),
            )
            .to_string(),
        );
        repo.set_env("KUBECONFIG", &format!("{}/k8s/watcher", repo.out.display()));
        let _node = background(
            repo,
            &format!("python3 -B {SOURCE}/tests/real/node.py {url} testtoken $OUT/k8s"),
        );
        Self {
            _node,
            _controllers,
            api,
            _etcd,
            api_command,
        }
    }
}

fn status(repo: &Repo, task: &str) -> Value {
    repo.run(&format!("status {task} --json")).json()
}

#[test]
#[ignore = "needs a Kubernetes control plane; see tests/real/install.sh"]
fn twenty_tasks_reach_pushed_branches_across_every_disruption() {
    let arms = r#"implement) old=$(cat $OUT/pid-$TRELLIS_TASK); grep -qs "TRELLIS_TASK=$TRELLIS_TASK" /proc/$old/environ && echo $TRELLIS_TASK >>$OUT/twice
        echo $$ >$OUT/pid-$TRELLIS_TASK; echo $TRELLIS_TASK >>$OUT/implemented; test -n "$MODEL_KEY" || exit 1
        for n in $(seq 900); do [ -e $OUT/go ] && break; sleep 0.2; done; echo good >value; echo wrote it;;"#;
    let mut repo = Repo::new(&format!("{GATE}{SETTINGS}"), arms);
    let names: Vec<String> = (0..20)
        .map(|number| {
            if number == 19 {
                format!("修复 Login_{}", "x".repeat(70))
            } else {
                format!("t{number:02}")
            }
        })
        .collect();
    names
        .iter()
        .for_each(|name| repo.add_task(name, json!({"status": "in_progress"})));
    repo.commit();
    repo.add_origin();
    repo.git("clone -q $OUT/origin.git ../second");
    let mut cluster = Cluster::start(&mut repo);

    let mut first = repo.spawn("watch --executor kubernetes --jobs 5");
    eventually("five agents", || {
        repo.noted("implemented").split(' ').count() >= 5
    });
    repo.sh("kill -9 $(cat $OUT/k8s/pods/trellis-t00-*/pid)");
    first.signal("KILL");
    first.wait();
    let _watchers = [
        repo.spawn("watch --executor kubernetes --jobs 5"),
        repo.spawn("-C ../second watch --executor kubernetes --jobs 5"),
    ];
    eventually("the killed pod's successor", || {
        repo.noted("implemented").matches("t00").count() == 2
    });
    cluster.api.signal("KILL");
    cluster.api.wait();
    repo.write("../go", "");
    cluster.api = background(&repo, &cluster.api_command);
    await_api(&repo);
    let converged = |dir: &str| {
        repo.run(&format!("-C {dir} status --json"))
            .stdout
            .matches("Converged")
            .count()
    };
    for count in [10, 20] {
        eventually("the tasks to converge", || {
            std::thread::sleep(std::time::Duration::from_secs(1));
            converged(".") >= count && converged("../second") >= count
        });
    }
    assert_eq!(
        (
            repo.git("ls-remote origin 'trellis/*'").lines().count(),
            repo.noted("twice").as_str()
        ),
        (20, "")
    );
    assert_eq!(
        repo.read("../implemented").lines().count(),
        21,
        "each once, and the killed one again"
    );
    assert_eq!(
        status(&repo, "t00")["phases"][0]["attempts"],
        2,
        "the count was on the volume"
    );
    repo.run("logs t01")
        .says("wrote it")
        .says("gate test: passed");
    assert_eq!(
        repo.json(".trellis/tasks/t01/task.json")["status"],
        "review"
    );
    admin(&repo, "get configmaps -o json")
        .exits(0)
        .never_says("dummy-from-a-secret");

    repo.git("-C ../origin.git update-ref refs/heads/main trellis/t01");
    eventually("the merged task's objects to go", || {
        !admin(&repo, "get jobs,configmaps,pvc")
            .exits(0)
            .stdout
            .contains("t01")
    });
    eventually("the archive", || !repo.exists(".trellis/tasks/t01"));
}

#[test]
#[ignore = "needs a Kubernetes control plane; see tests/real/install.sh"]
fn steering_reaches_a_remote_task_and_the_clusters_refusals_block() {
    let arms = "implement) grep -q SLOW $OUT/prompt-implement && { echo $$ >$OUT/slow; exec sleep 170; }; echo x >>new;; check) grep -q HINT $OUT/prompt-check && echo good >value; true;;";
    let mut repo = Repo::new(
        &format!(
            "gates: [{{run: 'grep good value && ! test -e broken'}}]\n{SETTINGS}\nphases: {{create-pr: {{approval: true}}}}"
        ),
        arms,
    );
    repo.add_origin();
    let _cluster = Cluster::start(&mut repo);
    let reconcile = || repo.run("reconcile greet --executor kubernetes");
    reconcile().exits(1).says("Out of rounds");
    reconcile().exits(1);
    assert_eq!(
        admin(&repo, "get pods -o name").stdout.lines().count(),
        1,
        "a stall is not retried"
    );
    repo.reconcile().exits(2).says("--executor kubernetes");
    repo.run("retry greet -m HINT").exits(0);
    reconcile().exits(3).says("Needs approval");
    repo.run("diff greet --code").exits(0).says("+good");
    repo.run("approve greet").exits(0);
    reconcile().exits(0).says("pushed");

    assert_eq!(repo.task_json()["status"], "review");

    // A reviewer's commit breaks it, and the agent cannot mend that: it is still in review, as it would be locally.
    repo.sh(&format!("git clone -q -b {BRANCH} $OUT/origin.git ../review && cd ../review && touch broken && git add . && git commit -qm x && git push -q"));
    reconcile().exits(1).says("Out of rounds");
    assert_eq!(repo.task_json()["status"], "review");

    repo.write_task("prd.md", "SLOW");
    let mut run = repo.spawn("reconcile greet --executor kubernetes");
    repo.wait_for("slow");
    repo.run("suspend greet").exits(0);
    assert_eq!(run.wait(), 3);
    eventually("the agent to end", || {
        repo.try_sh("kill -0 $(cat $OUT/slow)").code != 0
    });

    for (settings, reason) in [
        ("image: missing", "ImagePullBackOff: no such image"),
        (
            "pod_template: {spec: {nodeSelector: {gpu: 'yes'}}}",
            "0/1 nodes match",
        ),
    ] {
        repo.write_task("reconcile.yaml", format!("kubernetes: {{{settings}}}"));
        reconcile().exits(4).says(reason);
    }
    // The namespace does enforce `restricted`, which the watcher's own pod has to meet too.
    admin(&repo, "run plain --image x --dry-run=server")
        .exits(1)
        .says("violates PodSecurity");
    let mut pod =
        admin(&repo, "get deployment trellis-watcher -o json").json()["spec"]["template"].clone();
    (pod["apiVersion"], pod["kind"], pod["metadata"]["name"]) =
        (json!("v1"), json!("Pod"), json!("watcher"));
    repo.write("../pod.json", pod.to_string());
    admin(&repo, "create --dry-run=server -f ../pod.json").exits(0);
}

#[test]
fn a_dry_run_prints_the_objects_with_no_cluster_and_no_secret() {
    let repo = Repo::new(
        &format!(
            "{GATE}kubernetes: {{image: i, namespace: n, pod_template: {{spec: {{containers: [{{name: trellis, env: [{{name: A, value: b}}]}}]}}}}}}"
        ),
        "",
    );
    repo.git("remote add origin https://me:hunter2@git.example/me/app.git");
    repo.run("task start greet").exits(0);
    let list = repo
        .run("watch --executor kubernetes --dry-run --json")
        .exits(0)
        .never_says("hunter2")
        .json();
    let pod = &list["items"][2]["spec"]["template"]["spec"];
    assert_eq!(
        (
            &list["kind"],
            &pod["automountServiceAccountToken"],
            &pod["containers"][0]["env"][1]["name"]
        ),
        (&json!("List"), &json!(false), &json!("A"))
    );
    repo.git("remote set-url origin git@git.example:me/app");
    assert_eq!(
        repo.run("reconcile greet --executor kubernetes --dry-run --json")
            .json()["items"][2]["metadata"],
        list["items"][2]["metadata"]
    );
    repo.write_task("notes.md", "x".repeat(1 << 20));
    repo.run("reconcile greet --executor kubernetes --dry-run")
        .exits(2)
        .says("a ConfigMap holds")
        .says("notes.md");
    repo.write_task(
        "reconcile.yaml",
        "agents: {claude: {env: {ANTHROPIC_API_KEY: x}}}",
    );
    repo.run("reconcile greet --executor kubernetes --dry-run")
        .exits(2)
        .says("put it in a Secret");
}
