package upgrade_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/e2e/usage"
)

// fill has the release's programs make one of everything that an upgrade must keep.
func (f *fleet) fill(ctx context.Context) {
	By("applying a policy of every kind")
	Expect(f.canary.Client.Create(ctx, &corev1.Namespace{ObjectMeta: Named("shop")})).To(Succeed())
	for _, name := range []string{"api", "search"} {
		Expect(f.canary.Client.Create(ctx, usage.Deployment("shop", name, 1, "2", "4Gi"))).To(Succeed())
	}
	Eventually(ctx, f.rollOutWorkloads).Should(Succeed())
	Expect(f.hub.Client.Create(ctx, certificates())).To(Succeed())
	Expect(f.hub.Apply(ctx, manifest("policies"))).To(Succeed())
	Expect(f.hub.Apply(ctx, manifest("probes"))).To(Succeed())
	f.probes = 1

	By("buying capacity, and running a Function there")
	Expect(f.provider.Apply(ctx, manifest("provider"))).To(Succeed())
	Expect(f.canary.Apply(ctx, manifest("buyer"))).To(Succeed())
	Eventually(ctx, Fetch(f.canary, solver())).Should(Have("Status.Phase", spokev1.RunSolved))
	f.purchase = Get(ctx, f.canary, solver()).Status.Purchase
	f.boughtKubeconfig = saveKubeconfig(Get(ctx, f.canary, boughtSecret()))
	Expect(f.hub.Apply(ctx, strings.ReplaceAll(manifest("guest"), "CONTRACT", f.purchase.Contract))).To(Succeed())

	By("approving the first revision of the staged policy")
	f.awaitReasons(ctx, reasons{"RegistryPolicy/staged": "AwaitingApproval"})
	hubward(ctx, release, f.hub, "rollout", "approve", "registrypolicy/staged")
	f.awaitReasons(ctx, reasons{"RegistryPolicy/staged": ready, "TuningPolicy/rolled-back": ready, "TuningPolicy/orphan": ready, "TuningPolicy/deleted": ready})

	By("making a revision that awaits approval, one that fails, an orphan and a Tombstone")
	kubectl(ctx, f.hub, "patch", "registrypolicy/staged", "--type=json",
		`--patch=[{"op": "replace", "path": "/spec/template/registries/0/mirrors/0/url", "value": "https://second.example.com"}]`)
	kubectl(ctx, f.hub, "patch", "tuningpolicy/rolled-back", "--type=merge", `--patch={"spec": {"template": {"sysctls": {"kernel.no_such_key": "1"}}}}`)
	kubectl(ctx, f.hub, "delete", "tuningpolicy/orphan", "tuningpolicy/deleted")
	f.awaitReasons(ctx, filled)
	for _, spoke := range f.spokes() {
		Eventually(ctx, Fetch(spoke, tuning("orphan"))).Should(Have("Labels", HaveKey(spokev1.OrphanedLabel)))
		Eventually(ctx, Fetch(spoke, tuning("deleted"))).Should(BeNil())
	}

	By("adopting advice, by hand and automatically")
	hubward(ctx, release, f.canary, "recommendations", "apply", "deployment/api", "--namespace", "shop")
	Eventually(ctx, func(ctx context.Context) (*appsv1.Deployment, error) {
		if err := f.rollOutWorkloads(ctx); err != nil {
			return nil, err
		}
		return Fetch(f.canary, shop("search"))(ctx)
	}).Should(Have("Annotations", ContainElement(ContainSubstring(string(spokev1.AdoptionWatching)))))

	By("taking a backup")
	f.backup = filepath.Join(GinkgoT().TempDir(), "backup")
	Expect(f.hub.Shell(ctx, `"$@"`, release.script("backup.sh"), f.backup)).Error().NotTo(HaveOccurred())
}

// filled are the reasons of the policies that fill leaves.
var filled = reasons{
	"RegistryPolicy/public": ready, "RegistryPolicy/private": ready, "RegistryPolicy/staged": "AwaitingApproval", "RegistryPolicy/probe": ready,
	"TuningPolicy/kernel": ready, "TuningPolicy/rolled-back": "RolledBack", "TuningPolicy/probe": ready,
	"FunctionPolicy/enrich": ready, "FunctionPolicy/guest": ready,
	"RecommendationPolicy/by-hand": ready, "RecommendationPolicy/automatic": ready,
}

func manifest(name string) string {
	GinkgoHelper()
	data, err := os.ReadFile(filepath.Join("testdata", name+".yaml"))
	Expect(err).NotTo(HaveOccurred())
	return string(data)
}

func certificates() *corev1.Secret {
	GinkgoHelper()
	chain, key, err := cert.GenerateSelfSignedCertKey("harbor.example.com", nil, nil)
	Expect(err).NotTo(HaveOccurred())
	secret := &corev1.Secret{ObjectMeta: In(lab.HubNamespace, "certificates"), Data: map[string][]byte{"ca.crt": chain, "tls.crt": chain, "tls.key": key}}
	secret.Labels = map[string]string{"hubward.dev/share": "true"}
	return secret
}

func saveKubeconfig(secret *corev1.Secret) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	Expect(os.WriteFile(path, secret.Data["kubeconfig"], 0o600)).To(Succeed())
	return path
}

// rollOutWorkloads writes the statuses that Kubernetes's controllers would, once
// the pods of Functions and of the shop were ready.
func (f *fleet) rollOutWorkloads(ctx context.Context) error {
	for _, spoke := range f.spokes() {
		var sets appsv1.StatefulSetList
		if err := spoke.Client.List(ctx, &sets); err != nil {
			return err
		}
		for _, set := range sets.Items {
			n := *set.Spec.Replicas
			set.Status = appsv1.StatefulSetStatus{ObservedGeneration: set.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n}
			if err := spoke.Client.Status().Update(ctx, &set); err != nil {
				return err
			}
		}
	}
	var deployments appsv1.DeploymentList
	if err := f.canary.Client.List(ctx, &deployments, client.InNamespace("shop")); err != nil {
		return err
	}
	for _, d := range deployments.Items {
		n := *d.Spec.Replicas
		d.Status = appsv1.DeploymentStatus{ObservedGeneration: d.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n}
		if err := f.canary.Client.Status().Update(ctx, &d); err != nil {
			return err
		}
	}
	return nil
}

func solver() *spokev1.Solver { return &spokev1.Solver{ObjectMeta: In("default", "burst")} }

func tuning(name string) *spokev1.Tuning { return &spokev1.Tuning{ObjectMeta: Named(name)} }

func shop(name string) *appsv1.Deployment { return &appsv1.Deployment{ObjectMeta: In("shop", name)} }
