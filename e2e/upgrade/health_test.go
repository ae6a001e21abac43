package upgrade_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

// reasons maps a policy, as KIND/NAME, to the reason of its Ready condition.
type reasons map[string]string

const ready = "ClustersReady"

// policies lists the hub's, by KIND/NAME.
func (f *fleet) policies(ctx context.Context) (map[string]hubv1.Policy, error) {
	found := map[string]hubv1.Policy{}
	for kind, list := range map[string]client.ObjectList{
		"RegistryPolicy": &hubv1.RegistryPolicyList{}, "TuningPolicy": &hubv1.TuningPolicyList{},
		"FunctionPolicy": &hubv1.FunctionPolicyList{}, "RecommendationPolicy": &hubv1.RecommendationPolicyList{},
	} {
		if err := f.hub.Client.List(ctx, list); err != nil {
			return nil, err
		}
		if err := meta.EachListItem(list, func(item runtime.Object) error {
			policy := item.(hubv1.Policy)
			found[kind+"/"+policy.GetName()] = policy
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (f *fleet) awaitReasons(ctx context.Context, wanted reasons) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		g.Expect(f.rollOutWorkloads(ctx)).To(Succeed())
		policies, err := f.policies(ctx)
		g.Expect(err).NotTo(HaveOccurred())
		for name, reason := range wanted {
			g.Expect(policies).To(HaveKey(name))
			g.Expect(meta.FindStatusCondition(policies[name].GetConditions(), "Ready")).
				To(And(Have("Reason", reason), Have("ObservedGeneration", policies[name].GetGeneration())), "%s has the conditions %v", name, policies[name].GetConditions())
		}
	}).Should(Succeed())
}

// awaitPrograms waits until every process is of the version that it should be,
// and is at work: each spoke has told the hub its version, and each agent has
// set back a value that was changed by hand.
func (f *fleet) awaitPrograms(ctx context.Context) {
	GinkgoHelper()
	Eventually(ctx, f.checkPrograms).Should(Succeed())
	for _, spoke := range f.spokes() {
		Eventually(ctx, Fetch(f.hub, &hubv1.Spoke{ObjectMeta: Named(spoke.Name)})).
			Should(Have("Status.Version", versionOf(ctx, f.running[spoke.Spoke()], spoke)))
		Expect(f.hub.WaitConnected(ctx, spoke.Name)).To(Succeed())
		for _, node := range lab.StandardNodes() {
			Expect(os.WriteFile(spoke.NodePath(node.Name, probeSysctl), []byte("99\n"), 0o644)).To(Succeed())
		}
	}
	f.awaitProbes(ctx)
}

// The files that the probes of testdata/probes.yaml set.
const (
	probeSysctl = "proc/sys/vm/swappiness"
	probeHosts  = "etc/containerd/certs.d/probe.example.com/hosts.toml"
)

// changeProbes edits a policy and a Secret, and waits until the nodes have both.
func (f *fleet) changeProbes(ctx context.Context) {
	GinkgoHelper()
	f.probes++
	Expect(f.hub.Apply(ctx, strings.ReplaceAll(manifest("probes"), `"1"`, strconv.Quote(strconv.Itoa(f.probes))))).To(Succeed())
	f.awaitProbes(ctx)
}

func (f *fleet) awaitProbes(ctx context.Context) {
	GinkgoHelper()
	login := base64.StdEncoding.EncodeToString(fmt.Append(nil, "probe:", f.probes))
	for _, spoke := range f.spokes() {
		Eventually(ctx, onNode(spoke, "node-a", probeHosts)).Should(ContainSubstring(login))
		for _, node := range lab.StandardNodes() {
			Eventually(ctx, onNode(spoke, node.Name, probeSysctl)).Should(Equal(strconv.Itoa(f.probes)))
		}
	}
	f.awaitReasons(ctx, reasons{"RegistryPolicy/probe": ready, "TuningPolicy/probe": ready})
}

func onNode(spoke *lab.Cluster, node, file string) func() (string, error) {
	return func() (string, error) {
		data, err := os.ReadFile(spoke.NodePath(node, file))
		return strings.TrimSpace(string(data)), err
	}
}

// checkContract passes if all three parties hold the release's contract to be
// active, and the kubeconfig that the release gave out still works.
func (f *fleet) checkContract(g Gomega, ctx context.Context) { //nolint:revive // Eventually wants Gomega first.
	var contracts hubv1.ContractList
	g.Expect(f.hub.Client.List(ctx, &contracts)).To(Succeed())
	g.Expect(contracts.Items).To(ConsistOf(And(HaveField("Name", f.purchase.Contract), HaveField("Status.Phase", spokev1.ContractActive))))
	g.Expect(Fetch(f.provider, f.allocation())(ctx)).To(Have("Status.Phase", spokev1.ContractActive))
	g.Expect(Fetch(f.canary, solver())(ctx)).To(And(Have("Status.Phase", spokev1.RunSolved), Have("Status.Contract", f.purchase.Contract)))
	g.Expect(f.canary.Kubectl(ctx, "get", "statefulsets", "--kubeconfig", f.boughtKubeconfig)).To(ContainSubstring("guest"))
}

func (f *fleet) allocation() *spokev1.Allocation {
	return &spokev1.Allocation{ObjectMeta: Named(f.purchase.Contract)}
}
