// @ts-check
// What the server sends, as view.go defines it. Only the type checker reads this.

/**
 * @typedef {'Ready' | 'Stable' | 'Progressing' | 'Waiting' | 'Unreachable' | 'Failed' | 'Unknown'} State
 * @typedef {{node?: string, reason: string, message?: string}} Cause
 * @typedef {Cause & {cluster: string}} Problem
 * @typedef {{runtime: string, total: number, ready: number, progressing: number, failed: number, unsupported: number, outranked?: number}} NodeCount
 * @typedef {{desired: number, ready: number}} Replicas
 * @typedef {Record<string, string>} Resources
 * @typedef {{amount: string, currency: string, period?: string}} Price
 */

/**
 * @typedef {object} Health
 * @property {string} hub
 * @property {{hub: string, join: string, hubNamespace: string, tenant: string, file: string, contexts?: string[]}} shell
 * @property {boolean} [loading]
 * @property {string} [error]
 * @property {string} [staleSince]
 * @property {{namespace: string, fix: string}} [noReplica]
 * @property {string[]} [missing]
 * @property {string[]} policyKinds
 */

/**
 * @typedef {object} Cluster
 * @property {string} name
 * @property {Record<string, string>} [labels]
 * @property {Cause} [offline]
 * @property {string} [version]
 * @property {string} [kubernetesVersion]
 */

/**
 * @typedef {object} Policy
 * @property {string} id
 * @property {string} kind
 * @property {string} delivers
 * @property {string} [namespace]
 * @property {string} name
 * @property {string} cells
 * @property {State} state
 * @property {string} reason
 * @property {string} message
 * @property {string} [revision]
 * @property {boolean} [suspended]
 * @property {Problem[]} [problems]
 * @property {NodeCount[]} [nodes]
 * @property {Replicas} [replicas]
 * @property {Rollout} [rollout]
 * @property {Pick} [pick]
 * @property {{name: string, digest?: string}[]} [sources]
 */

/**
 * @typedef {{cluster: string, why: string}} Grounds
 * @typedef {{count: number, spreadBy?: string, picked?: Grounds[], leaving?: Grounds[], ruledOut?: {filter: string, clusters: number}[]}} Pick
 * @typedef {{users?: string[], groups?: string[]}} Approvers
 * @typedef {{phase: string, state: State, stable?: string, failure?: Problem, failing?: Problem[], stages: Stage[], approve?: string, approvers?: Approvers}} Rollout
 * @typedef {'passed' | 'current' | 'failed' | 'undone' | 'ahead'} Step
 * @typedef {{name: string, step: Step, selector?: string, size?: string, soak?: string, approval?: boolean, approved?: {user?: string, at: string}, rows: number[]}} Stage
 */

/**
 * @typedef {{policy: string, namespace?: string, state: State, inferred?: boolean, causes?: Cause[], nodes?: NodeCount[], replicas?: Replicas, contents?: Contents, why?: string, object?: string}} Place
 * @typedef {{total: number, omitted?: number, objects: {object: string, state: State, message?: string}[]}} Contents
 * @typedef {{kind: string, namespace?: string, name: string, causes: Cause[]}} Leftover
 * @typedef {{nodes: number, architectures?: string[], allocatable?: Resources, free?: Resources}} Capacity
 * @typedef {{closed?: boolean, until?: string, windows: {name: string, schedule: string, duration: string, timeZone: string}[]}} Maintenance
 * @typedef {{cluster: string, places: Place[], leftovers?: Leftover[], picks: Record<string, string | undefined>, capacity?: Capacity, cordoned?: boolean, drained?: boolean, maintenance?: Maintenance}} Detail
 */

/**
 * @typedef {'Ready' | 'Progressing' | 'Failed' | 'Unsupported' | 'Unknown' | 'Unmanaged'} NodeState
 * @typedef {{name: string, ready: string, runtime: string, runtimeVersion?: string, profile?: string, profileInEffect?: boolean, state: NodeState, message?: string}} ClusterNode
 * @typedef {{cluster: string, nodes: ClusterNode[], problem?: 'off' | 'forbidden' | 'unanswered', message?: string}} Nodes
 */

/**
 * @typedef {{provider: string, flavor: string, architecture?: string, access?: string, available?: Resources, largestPiece?: Resources, price?: Price, buyerSelector?: string}} Offer
 * @typedef {'Pending' | 'Held' | 'Active' | 'Refused' | 'Ended'} ContractPhase
 * @typedef {{name: string, buyer: string, provider: string, flavor: string, resources: Resources, price?: Price, phase: ContractPhase, message?: string, ends: string}} Contract
 */

/**
 * @typedef {{month: string, buyer: string, provider: string, cpuHours: number, amount: number, currency?: string}} Cost
 * @typedef {{loading?: boolean, unreadable?: boolean, months: string[], rows: Cost[]}} Costs
 */

/**
 * @typedef {{cores: number, memory: number, storage: number, loadBalancers: number}} Amounts
 * @typedef {{free: Amounts, add: Amounts, targets: number, changes: number, atRisk: number}} Totals
 * @typedef {Totals & {cluster: string}} ClusterSavings
 * @typedef {{cluster: string, kind: string, namespace?: string, name: string, recommender: string, free: Amounts}} TargetSaving
 * @typedef {{policy: string, clusters: ClusterSavings[], largest: TargetSaving[], leftOut: Problem[]}} Savings
 */

/**
 * @typedef {object} Fleet
 * @property {Health} health
 * @property {Cluster[]} clusters
 * @property {Policy[]} policies
 * @property {Offer[]} offers
 * @property {Contract[]} contracts
 * @property {Costs} costs
 * @property {Savings[]} savings
 */

export {};
