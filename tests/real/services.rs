//! The built-in services, with the real PostgreSQL, Redis and MariaDB.

use serde_json::json;

use crate::runners::project;
use crate::support::*;

/// Each fails if an earlier run has left its row.
const CHECKS: [(&str, &str); 3] = [
    (
        "postgres, env: {POSTGRES_DB: shop, POSTGRES_USER: ann}",
        r#"psql "$DATABASE_URL" -c 'create table t (n int)' && psql -Atc 'select current_user, current_database()' | grep -x 'ann|shop'"#,
    ),
    ("redis", r#"[ $(redis-cli -u "$REDIS_URL" incr n) = 1 ]"#),
    (
        "mariadb, env: {MYSQL_DATABASE: shop}",
        r#"mariadb --no-defaults -h "$MYSQL_HOST" -u any -pword shop -e 'create table t (n int)'"#,
    ),
];

#[test]
#[ignore = "needs the three servers; see tests/real/install.sh"]
fn each_run_gets_a_fresh_instance_in_every_kind_of_sandbox() {
    for sandbox in ["bubblewrap", "landlock", "off"] {
        for (uses, check) in CHECKS {
            let mode = if sandbox == "off" { "off" } else { "required" };
            let repo = Repo::new(
                &format!(
                    "sandbox: {mode}\nservices: {{db: {{uses: {uses}}}}}\ngates: [{{run: sh check.sh, services: [db]}}]"
                ),
                "",
            );
            if sandbox == "landlock" {
                repo.break_bubblewrap();
            }
            repo.write("check.sh", check);
            for _ in 0..2 {
                repo.run("verify --no-cache").exits(0);
            }
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL and pytest; see tests/real/install.sh"]
fn a_criterion_on_a_database_is_confirmed_and_its_mutants_are_caught() {
    let store = "import subprocess\n\ndef sql(text):\n    return subprocess.check_output(['psql', '-qAtc', text], text=True).strip()\n";
    let repo = project(&[
        ("store.py", store),
        (
            "test_old.py",
            "from store import *\ndef test_table(): sql('create table old (n int)')\n",
        ),
    ]);
    repo.configure("sandbox: required\nservices: {db: {uses: postgres}}\ngates: [{name: test, run: pytest, services: [db]}]");
    repo.write(
        "../more.py",
        "\ndef double(n):\n    return int(sql(f'select {n}')) * 2\n",
    );
    repo.agent(
        "implement) psql -c 'create table old (n int)' && cat $OUT/more.py >>store.py
            printf 'from store import *\\ndef test_two(): assert double(3) == 6\\n' >test_new.py; echo 'COVERS 1: test_two';;
         finish) printf 'from store import *\\ndef test_ten(): assert double(5) == 10\\n' >test_more.py; echo 'TRIES 1: test_ten';;",
    );
    repo.write_task(
        "prd.md",
        "# Double\n\n## Acceptance criteria\n\n- It doubles.\n",
    );
    repo.commit();
    repo.reconcile().exits(0);
    let status = repo.status();
    assert_eq!(
        json!([status["criteria"][0]["confirmed"], status["unproven"]]),
        json!([true, []])
    );
    assert_ne!(status["mutants"]["caught"], 0);
}
