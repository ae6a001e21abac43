package fleet_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/guest"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// The sysctl whose value names a revision in these specs.
const versionKey = "kernel.msgmax"

// actor is a guest that holds what it is sent, as a spoke does. It reports a
// version that begins with "bad" as failed, and any other as ready.
type actor struct {
	*guest.Guest

	// nodeless has it report that the template selects none of its nodes. mute has it send
	// nothing more, as if its network had gone.
	nodeless, mute atomic.Bool

	mu       sync.Mutex
	statuses map[string]*linkv1.ObjectStatus
	versions []string
	leave    func()
}

// cast enrols and connects a cluster with the labels play=yes and role=role.
func cast(ctx context.Context, name, role string) *actor {
	GinkgoHelper()
	a := &actor{Guest: enrolledGuest(ctx, name), statuses: map[string]*linkv1.ObjectStatus{}}
	Edit(ctx, hub, a.Spoke(), func(s *hubv1.Spoke) { s.Labels = map[string]string{"play": "yes", "role": role} })
	a.connect(ctx)
	DeferCleanup(func() { a.leave() })
	return a
}

// connect keeps a stream open until leave is called.
func (a *actor) connect(ctx context.Context) {
	GinkgoHelper()
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	link := linkv1.NewLinkServiceClient(a.Dial(life))
	var running sync.WaitGroup
	a.leave = func() {
		end()
		running.Wait()
	}
	running.Go(func() {
		for life.Err() == nil {
			a.converse(life, link)
			select {
			case <-life.Done():
			case <-time.After(100 * time.Millisecond):
			}
		}
	})
	Eventually(ctx, Fetch(hub, a.Spoke())).Should(beConnected)
}

// converse serves one stream. Recv says why a Send failed.
func (a *actor) converse(ctx context.Context, link linkv1.LinkServiceClient) {
	stream, err := link.Sync(ctx)
	if err != nil {
		return
	}
	inventory := &linkv1.Report{InventoryComplete: true}
	for _, status := range a.statuses {
		inventory.Objects = append(inventory.Objects, status)
	}
	_ = stream.Send(&linkv1.SyncRequest{Body: &linkv1.SyncRequest_Hello{Hello: &linkv1.Hello{ProtocolVersion: 1, ProcessId: a.Process}}})
	for report := inventory; ; {
		if !a.mute.Load() {
			_ = stream.Send(&linkv1.SyncRequest{Body: &linkv1.SyncRequest_Report{Report: report}})
		}
		message, err := stream.Recv()
		if err != nil {
			return
		}
		report = a.answer(message)
	}
}

// answer returns an empty report for a heartbeat, which serves as one.
func (a *actor) answer(message *linkv1.SyncResponse) *linkv1.Report {
	a.mu.Lock()
	defer a.mu.Unlock()
	if key := message.GetWithdraw().GetKey(); key != nil {
		delete(a.statuses, key.GetName())
		a.versions = append(a.versions, "withdrawn")
		return &linkv1.Report{Released: []*linkv1.ObjectKey{key}}
	}
	apply := message.GetApply()
	var spec spokev1.TuningSpec
	if json.Unmarshal(apply.GetSpec(), &spec) != nil {
		return &linkv1.Report{}
	}
	version := string(spec.Sysctls[versionKey])
	status := &linkv1.ObjectStatus{Key: apply.GetKey(), Hash: apply.GetHash(), State: linkv1.State_STATE_READY}
	if !a.nodeless.Load() {
		status.Nodes = []*linkv1.NodeCount{{Runtime: "containerd", Ready: 1}}
	}
	if strings.HasPrefix(version, "bad") {
		status.State, status.Causes = linkv1.State_STATE_FAILED, []*linkv1.Cause{{Node: "node-x", Reason: "Scripted", Message: "it broke"}}
	}
	a.statuses[apply.GetKey().GetName()], a.versions = status, append(a.versions, version)
	return &linkv1.Report{Objects: []*linkv1.ObjectStatus{status}}
}

// got returns every version that the cluster was sent, in order.
func (a *actor) got() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return strings.Join(slices.Compact(slices.Clone(a.versions)), " ")
}

func labelled(key, value string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
}

func roleStage(role string) hubv1.Stage {
	return hubv1.Stage{Name: role, ClusterSelector: labelled("role", role)}
}

// play places a version on the actors.
func play(ctx context.Context, name, version string, rollout *hubv1.Rollout) *hubv1.TuningPolicy {
	GinkgoHelper()
	policy := &hubv1.TuningPolicy{ObjectMeta: Named(name)}
	policy.Spec.Placement.ClusterSelector, policy.Spec.Rollout = labelled("play", "yes"), rollout
	policy.Spec.Template = sysctlSpec(map[string]spokev1.SysctlValue{versionKey: spokev1.SysctlValue(version)})
	return Create(ctx, hub, policy)
}

// playGood places version 1 everywhere, and waits until that is a good revision.
func playGood(ctx context.Context, name string) *hubv1.TuningPolicy {
	GinkgoHelper()
	policy := play(ctx, name, "1", &hubv1.Rollout{})
	Eventually(ctx, Fetch(hub, policy)).Should(beReady())
	return policy
}

// revise sets a version, and a rollout unless that is nil.
func revise(ctx context.Context, policy *hubv1.TuningPolicy, version string, rollout *hubv1.Rollout) {
	GinkgoHelper()
	Edit(ctx, hub, policy, func(p *hubv1.TuningPolicy) {
		if p.Spec.Template.Sysctls[versionKey] = spokev1.SysctlValue(version); rollout != nil {
			p.Spec.Rollout = rollout
		}
	})

}

func annotate(ctx context.Context, policy *hubv1.TuningPolicy, key, value string) {
	GinkgoHelper()
	Expect(hub.Kubectl(ctx, "annotate", "--overwrite", "tuningpolicy", policy.Name, key+"="+value)).Error().NotTo(HaveOccurred())
}

func beAt(phase hubv1.RolloutPhase, stage string) types.GomegaMatcher {
	return And(beUnready(string(phase)), HaveField("Status.Rollout.Stage", stage))
}

// replaceLeader kills the hub's leader until the spec ends, and returns once the other replica leads.
func replaceLeader(ctx context.Context) {
	GinkgoHelper()
	lease := Get(ctx, hub, &coordinationv1.Lease{ObjectMeta: In(lab.HubNamespace, "hubward-hub")})
	for i := range 2 {
		if pod, _ := hub.Hub().Replica(i).Pod(); pod.Name == *lease.Spec.HolderIdentity {
			stop(hub.Hub().Replica(i))
		}
	}
	// This spares the other replica the wait for the Lease to lapse.
	Edit(ctx, hub, lease, func(l *coordinationv1.Lease) { l.Spec.HolderIdentity = new("") })
	Eventually(ctx, Fetch(hub, lease)).Should(HaveField("Spec.HolderIdentity", HaveValue(Not(BeElementOf("", *lease.Spec.HolderIdentity)))))
}

// hubward runs the CLI, and returns all that it printed, and then "exit N".
func hubward(ctx context.Context, stdin string, args ...string) string {
	GinkgoHelper()
	cmd := hub.Command(ctx, theLab.Binary("hubward"), args...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		Expect(err).NotTo(HaveOccurred())
	}
	return fmt.Sprintf("%sexit %d", out, cmd.ProcessState.ExitCode())
}

// exitWith matches what hubward returns.
func exitWith(code int, parts ...string) types.GomegaMatcher {
	matchers := []types.GomegaMatcher{HaveSuffix("exit %d", code)}
	for _, part := range parts {
		matchers = append(matchers, ContainSubstring(part))
	}
	return And(matchers...)
}
