//! Facts about a task whose loop runs in a cluster.

use crate::outcome::TaskState;
use crate::reconcile::fact::ClusterFact;
use crate::reconcile::state::{Placement, RemoteOrder, State};

impl State {
    pub(super) fn apply_to_cluster(&mut self, fact: ClusterFact) {
        #[cfg(feature = "kubernetes")]
        if !self.placement.is_started() && !matches!(fact, ClusterFact::Rested(_)) {
            self.placement = Placement::Cluster(Box::default());
        }
        let Placement::Cluster(task) = &mut self.placement else {
            return;
        };
        match fact {
            #[cfg(feature = "kubernetes")]
            ClusterFact::Running => task.shown = None,
            #[cfg(feature = "kubernetes")]
            ClusterFact::Logged(time) => task.logged_until = task.logged_until.max(Some(time)),
            #[cfg(feature = "kubernetes")]
            ClusterFact::Ended(job, status) => {
                // A commit that is only on the pod's volume cannot be looked for here.
                if let Some(commit) = status.commit.clone()
                    && status.pushed
                {
                    self.delivery.progress = crate::reconcile::state::Progress::Pushed { commit };
                }
                if status.reason == Some(crate::outcome::Reason::Merged) {
                    let commit = self.delivery.commit().cloned();
                    self.delivery.progress = crate::reconcile::state::Progress::Merged {
                        commit,
                        merge_commit: None,
                        was_pushed: true,
                    };
                }
                task.shown = Some((*status).clone());
                task.result = Some((job, *status));
            }
            ClusterFact::Rested(status) => task.shown = Some(*status),
        }
    }

    pub(super) fn forward(&mut self, order: RemoteOrder) {
        let Placement::Cluster(task) = &mut self.placement else {
            return;
        };
        if !task.steering.contains(&order) {
            task.steering.push(order);
        }
        if let Some(shown) = &mut task.shown {
            shown.state = TaskState::Pending;
            shown.reason = None;
            shown.message = RemoteOrder::NOTED.to_owned();
        }
    }
}
