// @ts-check
// What the server sends, as view.go defines it. Only the type checker reads this.

/**
 * @typedef {'Ready' | 'Progressing' | 'Waiting' | 'Unreachable' | 'Failed' | 'Unknown'} State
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
 */

/**
 * @typedef {{phase: string, stable?: string, failure?: Problem, stages: Stage[]}} Rollout
 * @typedef {'passed' | 'current' | 'failed' | 'ahead'} Step
 * @typedef {{name: string, step: Step, selector?: string, size?: string, soak?: string, approval?: boolean, rows: number[]}} Stage
 */

/**
 * @typedef {{policy: string, namespace?: string, state: State, inferred?: boolean, causes?: Cause[], nodes?: NodeCount[], replicas?: Replicas, contents?: Contents}} Place
 * @typedef {{total: number, omitted?: number, objects: {object: string, state: State, message?: string}[]}} Contents
 * @typedef {{kind: string, namespace?: string, name: string, causes: Cause[]}} Leftover
 * @typedef {{cluster: string, places: Place[], leftovers?: Leftover[]}} Detail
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
 * @typedef {Totals & {policy: string, clustersWithoutData: number, clusters: ClusterSavings[], largest: TargetSaving[]}} Savings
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
