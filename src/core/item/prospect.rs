//! Whether a verb stands a chance. `show`, `why` and the web's buttons offer what this lets through, and the verbs
//! refuse what it does not.

use super::issue::Ineligible;
use super::lifecycle::{Refusal, Situation, Verb, alternatives};
use crate::core::ids::{IssueRef, ItemId};
use crate::core::policy::EffectLevel;

/// What is known of an item without asking the forge.
#[derive(Clone, Debug)]
pub struct Prospect {
    pub id: ItemId,
    pub issue: IssueRef,
    pub situation: Situation,
    pub simulated: bool,
    pub level: EffectLevel,
    pub has_transcript: bool,
    /// As its issue was last read.
    pub ineligible: Option<Ineligible>,
    /// What on this machine stops every launch of it, if anyone has looked.
    pub barred: Option<String>,
    /// Why only a forced launch would pass. The verbs, which know whether they are forced, see to that.
    pub needs_force: Option<String>,
}

impl Prospect {
    /// The verbs that are not sure to be refused.
    pub fn offers(&self) -> Vec<Verb> {
        let mut verbs = self.situation.verbs();
        verbs.retain(|&verb| self.veto(verb).is_none());
        verbs
    }

    /// The verbs that its state allows and that would be refused all the same, each with the cause.
    pub fn vetoes(&self) -> Vec<(Verb, String)> {
        self.situation.verbs().into_iter().filter_map(|verb| Some((verb, self.veto(verb)?))).collect()
    }

    /// `retry` and `reset` read the issue again, so what was last read of it does not stop them from trying.
    pub fn check(&self, verb: Verb) -> Result<(), Refusal> {
        let refusal = |why| Refusal { why, instead: alternatives(self.id, &self.offers()) };
        self.situation.check(self.id, &self.issue, verb).map_err(|illegal| refusal(illegal.why))?;
        let ineligible = self.ineligible.clone().filter(|_| !matches!(verb, Verb::Retry | Verb::Reset));
        let veto = Self { ineligible, needs_force: None, ..self.clone() }.veto(verb);
        veto.map_or(Ok(()), |why| {
            Err(refusal(format!("cannot {} item {} ({}): {why}", verb.name(), self.id, self.issue)))
        })
    }

    fn veto(&self, verb: Verb) -> Option<String> {
        if !verb.launches() {
            return None;
        }
        let needs_label = matches!(verb, Verb::Retry | Verb::Reset);
        let ineligible =
            self.ineligible.as_ref().filter(|why| needs_label || !matches!(why, Ineligible::Unlabelled(_)));
        let unrecorded = verb == Verb::Resume && !self.has_transcript;
        other_level(self.simulated, self.level)
            .or_else(|| ineligible.map(ToString::to_string))
            .or_else(|| self.barred.clone())
            .or_else(|| self.needs_force.clone())
            .or_else(|| unrecorded.then(|| "it has no transcript to resume".to_owned()))
    }
}

/// A rehearsal touches no real item, and a simulated item is never started for real.
pub fn other_level(simulated: bool, level: EffectLevel) -> Option<String> {
    let (kind, fix) = match simulated {
        true => ("simulated", "remove it with `robot-army purge-simulated`"),
        false => ("real", "set `effect_level = \"live\"` first"),
    };
    (simulated != level.rehearses()).then(|| format!("it is {kind}, and the effect level is {}; {fix}", level.name()))
}
