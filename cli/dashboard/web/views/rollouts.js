// @ts-check
// Each staged policy, as a row of its stages.

/** @import {Route} from '../route.js' */
/** @import {Cluster, Fleet, Policy, Rollout, Stage} from '../types.js' */

import { message, onHub } from '../commands.js';
import { h } from '../dom.js';
import { count, duration, fullName, number, time, words } from '../format.js';
import { badge, causeCard, command, empty, heading, icon, noMatch, paged, shares } from '../parts.js';
import { hrefOf } from '../route.js';
import { search } from '../search.js';
import { stateAt, states, tally } from '../state.js';

const namedClusters = 6;

const unfinishedRollback = ['RollingBack', 'RollbackBlocked'];

/**
 * @param {Fleet} fleet
 * @param {Route} at
 */
export function rolloutsView({ clusters, policies, health }, at) {
  const hidden = health.policyKinds.filter((kind) => health.missing?.includes(kind));
  const staged = policies.flatMap((policy) => (policy.rollout ? [{ policy, rollout: policy.rollout }] : []));
  staged.sort((a, b) => states.indexOf(a.rollout.state) - states.indexOf(b.rollout.state));
  const found = search(staged, at.q, ({ policy, rollout }) => [policy.id, rollout.phase, words(rollout.phase), ...rollout.stages.map(({ name }) => name)]);
  const [shown, more] = paged('rollouts', found, 20);
  const unfinished = staged.filter(({ rollout }) => rollout.state !== 'Ready').length;
  return [
    heading('Rollouts', count(staged.length, 'staged policy', 'staged policies'), unfinished > 0 && ` · ${number(unfinished)} unfinished or failing`),
    staged.length > 0 ? found.length === 0 && noMatch()
      : hidden.length > 0 ? empty('Not visible to you', `No policy that you can see has stages, but you cannot list and watch these kinds: ${hidden.join(', ')}.`)
      : empty('No policy has stages', 'Give a policy a spec.rollout, and each change goes to a few clusters first, and back again if they fail.'),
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
  const { failure, failing = [], stable, approve } = rollout;
  const problems = failure?.cluster ? [failure, ...failing] : failing;
  const needsMessage = failure?.cluster ? unfinishedRollback.includes(rollout.phase) : !['Complete', 'ClustersFailed', 'AwaitingApproval'].includes(rollout.phase);
  return h('article', { key: policy.id, class: 'card rollout' },
    h('header', {},
      h('div', {}, h('p', { class: 'kind' }, policy.kind), h('h2', {}, h('a', { href: hrefOf(undefined, policy.id) }, fullName(policy)))),
      policy.revision && h('p', { class: 'revisions' }, 'Revision ', h('code', {}, policy.revision),
        stable && stable !== policy.revision && [' · last good ', h('code', {}, stable)]),
      badge(rollout.state, words(rollout.phase))),
    h('ol', {}, rollout.stages.map((stage) => stageItem(clusters, policy, rollout, stage))),
    problems.map((problem) => causeCard(problem, problem.cluster && h('a', { href: hrefOf(problem.cluster, policy.id) }, problem.cluster))),
    needsMessage && h('p', { class: 'cause message' }, message(policy.message)),
    approve && h('div', { key: 'approval', class: 'cause approval' }, h('p', {}, whoApproves(rollout)), command(onHub(approve))));
}

/** @param {Rollout} rollout */
function whoApproves({ approvers: { users = [], groups = [] } = {} }) {
  const who = new Intl.ListFormat('en-GB', { type: 'disjunction' }).format([...users, ...groups.map((group) => `a member of ${group}`)]);
  return `The next stage waits for an approval${who && ` by ${who}`}:`;
}

/**
 * @param {Cluster[]} clusters
 * @param {Policy} policy
 * @param {Rollout} rollout
 * @param {Stage} stage
 */
function stageItem(clusters, policy, rollout, stage) {
  const counts = tally([policy], stage.rows);
  const tone = stage.step === 'undone' ? 'Stable' : stage.step !== 'passed' ? rollout.state : counts.Failed > 0 ? 'Failed' : 'Ready';
  const passed = counts.Failed > 0 ? 'Passed, now failing' : 'Passed';
  const progress = { passed, current: words(rollout.phase), failed: 'Stopped here', undone: 'Undone', ahead: 'Not begun' }[stage.step];
  const { approved } = stage;
  const approval = approved ? `approved${approved.user ? ` by ${approved.user}` : ''}, ${time(approved.at)}` : stage.approval && 'needs approval';
  const rules = [stage.selector, stage.size && `size ${stage.size}`, stage.soak && `soak ${duration(stage.soak)}`, approval];
  const worstFirst = states.flatMap((state) => stage.rows.filter((row) => stateAt(policy, row) === state).map((row) => ({ state, ...clusters[row] })));
  return h('li', { key: stage.name, class: stage.step, 'aria-current': stage.step === 'current' && 'step' },
    h('div', { class: 'track', 'aria-hidden': true }, h('span', { class: stage.step === 'ahead' ? 'stop' : `stop mark ${tone}` })),
    h('h3', {}, stage.name, h('small', {}, progress)),
    h('p', { class: 'rules' }, [count(stage.rows.length, 'cluster'), ...rules].filter(Boolean).join(' · ')),
    stage.rows.length > 0 && shares(counts),
    h('p', { class: 'members' },
      worstFirst.slice(0, namedClusters).map(({ name, state }) => h('a', { key: name, class: 'tag', href: hrefOf(name, policy.id) }, icon(state), name)),
      worstFirst.length > namedClusters && h('small', {}, `and ${number(worstFirst.length - namedClusters)} more`)));
}
