//! What became of notifications, for Prometheus.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

/// Clones record into the same metrics. Nothing names a receiver.
#[derive(Clone, Debug)]
pub struct NotifyMetrics {
    pub(super) sent: Counter,
    /// Tries, of which one message may have many.
    pub(super) failed: Counter,
    pub(super) dropped: Counter,
    pub(super) waiting: Gauge,
    pub(super) faults: Gauge,
    by_result: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Default for NotifyMetrics {
    fn default() -> Self {
        let by_result = Family::default();
        let [sent, failed, dropped] =
            ["sent", "failed", "dropped"].map(|word| by_result.get_or_create_owned(&[("result", word)]));
        Self { sent, failed, dropped, waiting: Gauge::default(), faults: Gauge::default(), by_result }
    }
}

impl NotifyMetrics {
    pub fn register(&self, registry: &mut Registry) {
        registry.register("notifications", "Notifications sent or dropped, and failed tries", self.by_result.clone());
        registry.register(
            "notifications_waiting",
            "Notifications that some receiver has yet to get",
            self.waiting.clone(),
        );
        registry.register(
            "notification_faults",
            "Receivers that fail, and 1 if the queue cannot be stored",
            self.faults.clone(),
        );
    }
}
