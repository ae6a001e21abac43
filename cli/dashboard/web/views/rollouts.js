// @ts-check
// Each staged policy, as a row of its stages.

/** @import {Route} from '../route.js' */
/** @import {Cluster, Fleet, Policy, Rollout, Stage, State} from '../types.js' */

import { h } from '../dom.js';
import { count, duration, fullName, number, words } from '../format.js';
import { badge, causeCard, empty, heading, icon, noMatch, paged, shares } from '../parts.js';
import { hrefOf } from '../route.js';
import { search } from '../search.js';
import { stateAt, states, tally } from '../state.js';

const namedClusters = 6;

const unfinishedRollback = ['RollingBack', 'RollbackBlocked'];

/** @type {Record<string, State | undefined>} any other phase is Progressing */
const toneByPhase = {
  Complete: 'Ready', Halted: 'Failed', RollingBack: 'Failed', RollbackBlocked: 'Failed', RolledBack: 'Failed',
  Pending: 'Waiting', AwaitingApproval: 'Waiting', AwaitingWindow: 'Waiting', StageEmpty: 'Failed', Unproven: 'Failed',
  AwaitingAnswer: 'Unreachable', Unanswered: 'Unreachable',
};

/** @param {Rollout} rollout */
const toneOf = ({ phase }) => toneByPhase[phase] ?? 'Progressing';

/**
 * @param {Fleet} fleet
 * @param {Route} at
 */
export function rolloutsView({ clusters, policies }, at) {
  const staged = policies.flatMap((policy) => (policy.rollout ? [{ policy, rollout: policy.rollout }] : []));
  staged.sort((a, b) => states.indexOf(toneOf(a.rollout)) - states.indexOf(toneOf(b.rollout)));
  const found = search(staged, at.q, ({ policy, rollout }) => [policy.id, rollout.phase, words(rollout.phase), ...rollout.stages.map(({ name }) => name)]);
  const [shown, more] = paged('rollouts', found, 20);
  const unfinished = staged.filter(({ rollout }) => rollout.phase !== 'Complete').length;
  return [
    heading('Rollouts', count(staged.length, 'staged policy', 'staged policies'), unfinished > 0 && ` · ${number(unfinished)} not complete`),
    staged.length === 0
      ? empty('No policy has stages', 'Give a policy a spec.rollout, and each change goes to a few clusters first, and back again if they fail.')
      : found.length === 0 && noMatch(),
    shown.map(({ policy, rollout }) => card(clusters, policy, rollout)),
    more,
  ];
}

/**
 * @param {Cluster[]} clusters
 * @param {Policy} policy
 * @param {Rollout} rollout
 */
function card(clusters, policy, rollout) {
  const { failure, stable } = rollout;
  return h('article', { key: policy.id, class: 'card rollout' },
    h('header', {},
      h('div', {}, h('p', { class: 'kind' }, policy.kind), h('h2', {}, h('a', { href: hrefOf(undefined, policy.id) }, fullName(policy)))),
      policy.revision && h('p', { class: 'revisions' }, 'Revision ', h('code', {}, policy.revision),
        stable && stable !== policy.revision && [' · last good ', h('code', {}, stable)]),
      badge(toneOf(rollout), words(rollout.phase))),
    h('ol', {}, rollout.stages.map((stage) => stageItem(clusters, policy, rollout, stage))),
    failure?.cluster && causeCard(failure, h('a', { href: hrefOf(failure.cluster, policy.id) }, failure.cluster)),
    (failure?.cluster ? unfinishedRollback.includes(rollout.phase) : rollout.phase !== 'Complete') && h('p', { class: 'cause message' }, policy.message));
}

/**
 * @param {Cluster[]} clusters
 * @param {Policy} policy
 * @param {Rollout} rollout
 * @param {Stage} stage
 */
function stageItem(clusters, policy, rollout, stage) {
  const tone = stage.step === 'passed' ? 'Ready' : toneOf(rollout);
  const progress = { passed: 'Passed', current: words(rollout.phase), failed: 'Stopped here', ahead: 'Not begun' }[stage.step];
  const rules = [stage.selector, stage.size && `size ${stage.size}`, stage.soak && `soak ${duration(stage.soak)}`, stage.approval && 'needs approval'];
  const worstFirst = states.flatMap((state) => stage.rows.filter((row) => stateAt(policy, row) === state).map((row) => ({ state, ...clusters[row] })));
  return h('li', { key: stage.name, class: stage.step, 'aria-current': stage.step === 'current' && 'step' },
    h('div', { class: 'track', 'aria-hidden': true }, h('span', { class: stage.step === 'ahead' ? 'stop' : `stop mark ${tone}` })),
    h('h3', {}, stage.name, h('small', {}, progress)),
    h('p', { class: 'rules' }, [count(stage.rows.length, 'cluster'), ...rules].filter(Boolean).join(' · ')),
    stage.rows.length > 0 && shares(tally([policy], stage.rows)),
    h('p', { class: 'members' },
      worstFirst.slice(0, namedClusters).map(({ name, state }) => h('a', { key: name, class: 'tag', href: hrefOf(name, policy.id) }, icon(state), name)),
      worstFirst.length > namedClusters && h('small', {}, `and ${number(worstFirst.length - namedClusters)} more`)));
}
