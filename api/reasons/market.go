package reasons

// The market.
//
// The first five are about a Flavor, and the next seven about a Discovery or Solver. The rest are
// about a Reservation, Contract or Allocation, and a Solver that has bought shows them too.
const (
	// OnOffer means that buyers can find the Flavor while its cluster is connected.
	OnOffer = "OnOffer"

	// SoldOut means that not even the smallest piece is left. The Flavor stays Ready.
	// Fix: Raise `limit`, or lower `partition.min`.
	SoldOut = "SoldOut"

	// NoNodes means that the Flavor selects no node that can be offered.
	// Fix: Check `nodeSelector` and the nodes' taints. For nodes with GPUs, name the GPUs in `limit`.
	NoNodes = "NoNodes"

	// MixedArchitectures means that the Flavor's nodes have several architectures.
	// Fix: Create a Flavor for each, with `kubernetes.io/arch` in `nodeSelector`.
	MixedArchitectures = "MixedArchitectures"

	// TooManyFlavors means that older Flavors have reached the cluster's limit.
	// Fix: Delete one.
	TooManyFlavors = "TooManyFlavors"

	// Searching means that the Solver is asking the hub for offers.
	Searching = "Searching"

	// Reserving means that the Solver is asking a provider.
	Reserving = "Reserving"

	// Solved means that offers were found, or capacity was bought.
	Solved = "Solved"

	// NoMatch means that no offer fits.
	// Fix: Loosen the filter that ruled out the most, which the message counts. An edit starts a new
	// search.
	NoMatch = "NoMatch"

	// HubUnreachable means that the cluster has no hub or no stream, or that the call has failed.
	// Fix: Follow the message.
	HubUnreachable = "HubUnreachable"

	// WriteRefused means that a quota or admission rule on the buyer refused a candidate, Discovery or
	// Reservation.
	// Fix: Remove that rule, or raise the quota.
	WriteRefused = "WriteRefused"

	// Timeout means that a provider or the hub had not answered by `timeout`.
	// Fix: Raise it.
	Timeout = "Timeout"

	// Pending means that the provider is deciding.
	Pending = "Pending"

	// Preparing means that the provider is creating the namespace.
	// Fix: If it lasts, read the Allocation's message.
	Preparing = "Preparing"

	// Held means that the capacity is set aside.
	Held = "Held"

	// Active means that the capacity is bought, and its namespace is ready.
	Active = "Active"

	// CandidateNotFound means that `spec.candidate` names no PeeringCandidate in its namespace.
	// Fix: See `kubectl get peeringcandidates`.
	CandidateNotFound = "CandidateNotFound"

	// InsufficientCapacity means that the provider refused, because another buyer was quicker.
	// Fix: Discover again, and create another Reservation.
	InsufficientCapacity = "InsufficientCapacity"

	// NotOnOffer means that the Flavor is gone, has no nodes or is closed to this buyer, or that its
	// cluster is offline.
	// Fix: Discover again, and create another Reservation.
	NotOnOffer = "NotOnOffer"

	// PriceChanged means that the provider refused, because the candidate's price is out of date.
	// Fix: Discover again, and create another Reservation.
	PriceChanged = "PriceChanged"

	// OutsidePartition means that the provider refused, because the Flavor no longer sells a piece of that
	// size.
	// Fix: Discover again, and create another Reservation.
	OutsidePartition = "OutsidePartition"

	// InvalidRequest means that the request lacks CPU, memory or pods, or that the hub cannot use it.
	// Fix: Create another Reservation, with the field that the message names.
	InvalidRequest = "InvalidRequest"

	// TooLong means that the duration is over the Flavor's `maxDuration`.
	// Fix: Ask for less.
	TooLong = "TooLong"

	// NoAnswer means that the provider did not decide within 20 seconds.
	// Fix: Create another Reservation.
	NoAnswer = "NoAnswer"

	// TooLate means that the time to accept had passed when the provider heard of the contract.
	// Fix: Create another Reservation. If it keeps happening, compare the clocks.
	TooLate = "TooLate"

	// Lapsed means that the hub was unreachable for the first 10 minutes of the Reservation.
	// Fix: Create another Reservation.
	Lapsed = "Lapsed"

	// NamespaceFailed means that the provider cannot write the namespace or one of its objects, and keeps
	// trying.
	// Fix: On the provider, remove the cause that the message names.
	NamespaceFailed = "NamespaceFailed"

	// KubeconfigUnusable means that the kubeconfig's Secret is somebody else's or was refused, or that the
	// credentials cannot be used. Credentials for a lost key are replaced by themselves.
	// Fix: Delete that Secret, or have the provider correct `discovery.apiAddress`.
	KubeconfigUnusable = "KubeconfigUnusable"

	// ExtensionRefused means that the provider refused more time, so the old expiry stands.
	// Fix: Set `duration` back, and buy another contract.
	ExtensionRefused = "ExtensionRefused"

	// ResizeRefused means that the provider cannot grow or shrink the contract, which stands as it was.
	// Fix: Follow the message, set `request` back, or raise the Solver's `move`.
	ResizeRefused = "ResizeRefused"

	// TermsDiffer means that the spec would undo the purchase, end the contract in the past, or is from
	// an older backup. The contract stands as it was.
	// Fix: Edit the spec to say what you want now. To end the contract, delete the object.
	TermsDiffer = "TermsDiffer"

	// SelectorMismatch means that the contract does not fit the Solver's edited selector, and stands.
	// Fix: Set `selector` back, or raise `move`.
	SelectorMismatch = "SelectorMismatch"

	// NoticeGiven means that the provider has deleted the Allocation, and the contract ends early.
	// Fix: Raise the Solver's `move`, or set `failoverAfter`, and move your workloads.
	NoticeGiven = "NoticeGiven"

	// CapacityLost means that the provider's nodes no longer have room for all that was bought.
	// Fix: On the provider, add nodes or remove pods. The buyer can shrink the contract, or move.
	CapacityLost = "CapacityLost"

	// AllocationMissing means that the provider has neither the Allocation nor the namespace, and may be
	// awaiting a restore. A day after its spoke has started, it ends the contract.
	// Fix: Restore the provider, or raise the Solver's `move`.
	AllocationMissing = "AllocationMissing"

	// NodesClosed means that nodes with GPUs have joined those that are lent. They take none of the buyer's
	// pods, which can stay pending.
	// Fix: Taint those nodes on the provider, or move to a new contract.
	NodesClosed = "NodesClosed"

	// ProviderOffline means that the provider has not been connected to the hub for a minute, so the state
	// of the namespace is unknown.
	// Fix: Check the provider's spoke, or raise the Solver's `move`.
	ProviderOffline = "ProviderOffline"

	// TokenExpired means that the kubeconfig's token has run out, and no new one has arrived.
	// Fix: Reconnect the buyer and the provider to the hub.
	TokenExpired = "TokenExpired"

	// LimitReached means that the buyer has too many Contracts, or calls the hub too often. It keeps trying.
	// Fix: Wait, or delete Solvers and Reservations.
	LimitReached = "LimitReached"

	// Expiring means that the contract ends soon.
	// Fix: Raise `duration`, or set `purchase` on a hold.
	Expiring = "Expiring"

	// Overdue means that the contract should have ended, and another party is silent.
	// Fix: If the provider is online, compare the clocks.
	Overdue = "Overdue"

	// EndedByBuyer means that the buyer ended the contract.
	// Fix: Edit the Solver to buy again.
	EndedByBuyer = "EndedByBuyer"

	// EndedByProvider means that the provider ended the contract.
	// Fix: Edit the Solver to buy again.
	EndedByProvider = "EndedByProvider"

	// EndedByHub means that the hub ended the contract.
	// Fix: Edit the Solver to buy again.
	EndedByHub = "EndedByHub"

	// ContractGone means that the Reservation was restored from a backup, and its contract is over.
	// Fix: Create another Reservation, or edit the Solver.
	ContractGone = "ContractGone"

	// ReleaseAbandoned means that a deleted Reservation could not end its contract or delete its
	// kubeconfig within a minute.
	// Fix: Delete the Contract on the hub, and the Secret.
	ReleaseAbandoned = "ReleaseAbandoned"
)
