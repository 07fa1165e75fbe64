//! The tighter sandbox for code that was broken on purpose, which must reach nothing that outlasts its run.
//!
//! A sealed job has no way to the machine's servers, to a daemon's socket or to another process. What it writes outside
//! its worktree is thrown away where bubblewrap can lay a throw-away layer over a folder, and is refused elsewhere.
//! The mounts and namespaces are in each sandbox's own file. This one has what only the process itself can give up.

/// How much is left for our own wrapper to close.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rest {
    /// Bubblewrap has made new namespaces. A socket that is a file still leads out of them, even on a read-only mount.
    Sockets,
    /// There is only Landlock.
    Everything,
}

#[cfg(target_os = "linux")]
pub use linux::close;

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::BTreeMap;
    use std::error::Error;

    use landlock::{
        AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
        Scope, path_beneath_rules,
    };
    use seccompiler::{
        BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
        SeccompRule,
    };

    use super::Rest;

    /// The system calls that a filter answers, each with the cases in which it does. No cases is all.
    type Calls = BTreeMap<libc::c_long, Vec<SeccompRule>>;

    /// The first can open sockets past a filter. The others write to the user's keyring.
    const NEVER: [libc::c_long; 4] = [
        libc::SYS_io_uring_setup,
        libc::SYS_add_key,
        libc::SYS_request_key,
        libc::SYS_keyctl,
    ];
    /// These reach memory and queues that other processes share, such as a database's.
    const SHARING: [libc::c_long; 10] = [
        libc::SYS_shmget,
        libc::SYS_shmat,
        libc::SYS_shmctl,
        libc::SYS_semget,
        libc::SYS_semctl,
        libc::SYS_msgget,
        libc::SYS_msgsnd,
        libc::SYS_msgrcv,
        libc::SYS_msgctl,
        libc::SYS_mq_open,
    ];
    /// Landlock does not guard a file's mode, owner, times or attributes.
    const METADATA: &[libc::c_long] = &[
        libc::SYS_fchmod,
        libc::SYS_fchmodat,
        // `fchmodat2`, which has this number everywhere.
        452,
        libc::SYS_fchown,
        libc::SYS_fchownat,
        libc::SYS_utimensat,
        libc::SYS_setxattr,
        libc::SYS_lsetxattr,
        libc::SYS_fsetxattr,
        libc::SYS_removexattr,
        libc::SYS_lremovexattr,
        libc::SYS_fremovexattr,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chmod,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chown,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_lchown,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_utime,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_utimes,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_futimesat,
    ];

    /// Gives up `rest`, for this process and all that it starts.
    pub fn close(rest: Rest) -> Result<(), Box<dyn Error>> {
        let mut refused: Calls = NEVER.map(|call| (call, Vec::new())).into();
        let mut families = Vec::new();
        if close_socket_files().is_ok() {
            families.push(libc::AF_UNIX);
        } else {
            // One end of such a pair can be pointed at any socket.
            let is_datagram = condition(1, SeccompCmpOp::MaskedEq(0xf), libc::SOCK_DGRAM)?;
            let rule = SeccompRule::new(vec![is_datagram])?;
            refused.insert(libc::SYS_socketpair, vec![rule]);
        }
        if rest == Rest::Sockets {
            families.extend([libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK]);
        } else {
            let scoped = strict().scope(Scope::Signal | Scope::AbstractUnixSocket);
            enforce(
                scoped.map_err(
                    |_| "this kernel cannot keep signals in, as Linux 6.12 and later can",
                )?,
            )?;
            refused.extend(SHARING.map(|call| (call, Vec::new())));
            // Compilers and copies set these as a matter of course, so they are told that it worked.
            answer(METADATA.iter().map(|call| (*call, Vec::new())).collect(), 0)?;
        }
        let is_other = |family: &i32| condition(0, SeccompCmpOp::Ne, *family);
        let others: Vec<_> = families.iter().map(is_other).collect::<Result<_, _>>()?;
        let rule = (!others.is_empty()).then(|| SeccompRule::new(others));
        refused.insert(libc::SYS_socket, Vec::from_iter(rule.transpose()?));
        answer(refused, libc::EACCES)
    }

    fn strict() -> Ruleset {
        Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
    }

    /// Closes the sockets that others have made, and leaves the job its own. It takes Linux 7.1.
    fn close_socket_files() -> Result<(), RulesetError> {
        enforce(strict().handle_access(AccessFs::ResolveUnix)?)
    }

    /// Any ruleset forbids moving files between folders, unless it allows that.
    fn enforce(ruleset: Ruleset) -> Result<(), RulesetError> {
        ruleset
            .handle_access(AccessFs::Refer)?
            .create()?
            .add_rules(path_beneath_rules(["/"], AccessFs::Refer))?
            .restrict_self()
            .map(drop)
    }

    fn condition(
        argument: u8,
        comparison: SeccompCmpOp,
        value: i32,
    ) -> Result<SeccompCondition, seccompiler::BackendError> {
        let value = value.unsigned_abs().into();
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value)
    }

    /// Has the kernel answer `calls` with `errno`, and carry none of them out.
    fn answer(calls: Calls, errno: i32) -> Result<(), Box<dyn Error>> {
        let answer = SeccompAction::Errno(errno.unsigned_abs());
        let processor = std::env::consts::ARCH.try_into()?;
        let filter = SeccompFilter::new(calls, SeccompAction::Allow, answer, processor)?;
        Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
    }
}
