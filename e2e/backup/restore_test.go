package backup_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/internal/source"
)

// others are the objects of a hub besides its TuningPolicies.
const others = `
apiVersion: v1
kind: Secret
metadata:
  name: login
  namespace: hubward-system
  labels: {hubward.dev/share: "true"}
  ownerReferences: [{apiVersion: example.com/v1, kind: SealedSecret, name: login, uid: 5d3c0f0e-0000-4000-8000-000000000000}]
type: kubernetes.io/basic-auth
stringData: {username: fleet, password: s3cret}
---
apiVersion: hub.hubward.dev/v1alpha1
kind: RegistryPolicy
metadata: {name: mirror}
spec:
  protect: true
  placement: {clusterSelector: {matchLabels: {region: eu}}}
  template:
    retries: 5
    registries: [{name: quay.io, mirrors: [{url: "https://${cluster.name}.example.com", credentialsSecretRef: {name: login}}]}]
  overrides: [{clusterNames: [edge], patch: {retries: null}}]
---
apiVersion: v1
kind: Namespace
metadata: {name: team-a}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: team-a, labels: {hubward.dev/share: "true"}}
data: {verbose: "yes", mask: "0755"}
---
apiVersion: v1
kind: Secret
metadata: {name: private, namespace: team-a}
---
apiVersion: hub.hubward.dev/v1alpha1
kind: Contract
metadata: {name: lent}
spec:
  buyer: a
  provider: b
  reservation: team-a/burst
  flavor: spare
  resources: {cpu: "1", memory: 1Gi}
  price: {amount: "0.03", currency: EUR}
  purchasedAt: "2020-01-01T00:00:00Z"
  acceptBy: "2999-01-01T00:00:00Z"
  expiresAt: "2999-01-01T00:00:00Z"
`

// applyOnServer returns the command with which a GitOps tool would set a shared ConfigMap's data, and
// the labels of a policy that selects no cluster.
func applyOnServer(values string) string {
	return fmt.Sprintf(`kubectl apply --server-side --field-manager git --filename - <<END
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: in-git, namespace: hubward-system, labels: {hubward.dev/share: "true"}}, data: %s}
---
{apiVersion: hub.hubward.dev/v1alpha1, kind: TuningPolicy, metadata: {name: in-git, labels: %[1]s},
 spec: {placement: {clusterNames: [nowhere]}, template: {sysctls: {vm.swappiness: "1"}}}}
END`, values)
}

var _ = Describe("A hub that is restored from its backup", Ordered, ContinueOnFailure, func() {
	const (
		failed  sysctl = "vm.max_map_count"
		deleted sysctl = "fs.aio-max-nr"
		going   sysctl = "kernel.msgmax"
		missing sysctl = "kernel.msgmnb"
	)
	var (
		here   desk
		lost   time.Time
		before *hubv1.RegistryPolicy
		bought *hubv1.ContractHistory
		mirror = func() *hubv1.RegistryPolicy { return &hubv1.RegistryPolicy{ObjectMeta: Named("mirror")} }
	)

	BeforeAll(func(ctx SpecContext) {
		here = newDesk()
		Expect(hub.Apply(ctx, others)).To(Succeed())
		Eventually(ctx, reason(mirror())).Should(Equal("ClustersReady"))
		before = onHub(ctx, mirror())

		failed.set(ctx, "100001", func(p *hubv1.TuningPolicy) { p.Spec.Rollout, p.Spec.Template.Retries = &hubv1.Rollout{}, new(int32(0)) })
		failed.edit(ctx, func(p *hubv1.TuningPolicy) { p.Spec.Template.Sysctls["kernel.no_such_key"] = "1" })
		Eventually(ctx, reason(failed.policy())).Should(Equal("RolledBack"))

		deliverShop(ctx)
		Expect(here.run(ctx, applyOnServer(`{a: "1", b: "1"}`))).To(Succeed())

		bought = buyOnce(ctx)

		deleted.set(ctx, "100001")
		deleted.remove(ctx)
		going.set(ctx, "100001", func(p *hubv1.TuningPolicy) { p.Finalizers = []string{"example.com/hold"} })
		going.remove(ctx)

		here.follow(ctx, "Backup")
		missing.set(ctx, "100001")

		lost = time.Now()
		loseHub(ctx)
		here.follow(ctx, "Restore")
		Expect(hub.WaitConnected(ctx, edge.Name)).To(Succeed())
		Eventually(ctx, reason(mirror())).Should(Equal("ClustersReady"))
		Eventually(ctx, reason(failed.policy())).Should(Equal("RolledBack"))
		Eventually(ctx, reason(shop())).Should(Equal("ClustersReady"))
		Eventually(ctx, missing.onSpoke).Should(Equal("orphaned"))
	}, NodeTimeout(10*time.Minute))

	It("has its spokes back unaided, and rewrites nothing but an Orphaned label", func(ctx SpecContext) {
		Expect(onHub(ctx, mirror())).To(And(HaveField("UID", Not(Equal(before.UID))), HaveField("Spec", before.Spec)))
		Consistently(written, time.Second).WithArguments(lost).Should(ConsistOf("tunings/" + missing.name()))
	})

	It("leaves in effect what a policy that it lacks had delivered", func() {
		Expect(missing.onNode()).To(Equal("100001"))
	})

	It("does not ship again a revision that was rolled back", func(ctx SpecContext) {
		cursor := onHub(ctx, failed.policy()).Status.Rollout
		Expect(cursor).To(And(HaveField("StableRevision", Not(BeEmpty())), HaveField("Failure.Message", ContainSubstring("no_such_key"))))
		Expect(written(lost)).NotTo(ContainElement("tunings/" + failed.name()))
		Expect(failed.onNode()).To(Equal("100001"))
	})

	It("knows what was deleted, and what was being deleted", func(ctx SpecContext) {
		var tombstones hubv1.TombstoneList
		Expect(hub.Client.List(ctx, &tombstones)).To(Succeed())
		Expect(tombstones.Items).To(ContainElement(HaveField("Spec.Name", deleted.name())))
		Expect(onHub(ctx, going.policy()).DeletionTimestamp).NotTo(BeNil())
		Expect(going.onSpoke(ctx)).To(Equal("absent"))
	})

	It("has what is shared, with no owner that it lacks, and no other Secret of a team's", func(ctx SpecContext) {
		Expect(onHub(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: lab.HubNamespace, Name: "login"}}).OwnerReferences).To(BeEmpty())
		Expect(onHub(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "team-a", Name: "settings"}}).Data).
			To(Equal(map[string]string{"verbose": "yes", "mask": "0755"}))
		Expect(hub.Kubectl(ctx, "get", "secrets", "--namespace", "team-a", "--output", "name")).To(BeEmpty())
	})

	It("has a bundle's login, and its chart though the repository is gone", func(ctx SpecContext) {
		Expect(onHub(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "team-b", Name: "charts"}}).Data).To(HaveKey("password"))

		By("having the cluster download it again")
		archives := func(ctx context.Context, verb string) (string, error) {
			return edge.Kubectl(ctx, verb, "secrets", "--namespace", lab.SpokeNamespace, "--field-selector", "type="+source.SecretType, "--output", "name")
		}
		deleted, err := archives(ctx, "delete")
		Expect(deleted, err).NotTo(BeEmpty())
		Expect(edge.Spoke().Restart(ctx)).To(Succeed())
		Eventually(ctx, archives).WithArguments("get").Should(Equal(deleted))
	})

	It("has its Contracts and JoinTokens, and its chart's values", func(ctx SpecContext) {
		Expect(hub.Kubectl(ctx, "get", "contracts,jointokens", "--output", "name")).To(And(ContainSubstring("/lent"), ContainSubstring("jointoken")))
		Expect(onHub(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: lab.HubNamespace, Name: "hubward-hub"}}).Data).
			To(HaveKeyWithValue("brake.clusters", "7"))
	})

	It("knows what was bought, and counts a contract once when its provider answers again", func(ctx SpecContext) {
		Expect(onHub(ctx, history())).To(And(HaveField("UID", Not(Equal(bought.UID))), HaveField("Spec", bought.Spec)))
		accept(ctx, "lent", "2998-01-01T00:00:00Z")
		Eventually(ctx, Fetch(hub, history())).Should(Have("Spec.Periods", ConsistOf(
			And(HaveField("Contract", "lent"), HaveField("Until.UTC().Year()", 2998)),
			And(HaveField("Contract", "gone"), HaveField("Open", false)))))

		// The contract that is gone was bought on the last day of the month before.
		month := lastMonth.Format("2006-01")
		hours := 24*lastMonth.Day() + 2*24
		Expect(hub.Hubward(ctx, "contracts", "--from", month, "--to", month, "-o", "csv")).
			To(ContainSubstring("\n%s,a,b,%d,%v,EUR", month, hours, float64(3*hours)/100))
	})

	It("keeps a Spoke's key when its manifest is applied again", func(ctx SpecContext) {
		Expect(hub.Apply(ctx, "---\n"+spokeInGit)).To(Succeed())
		Expect(onHub(ctx, &hubv1.Spoke{ObjectMeta: Named(edge.Name)}).Annotations).To(HaveKey(hubv1.KeyAnnotation))
	})

	It("lets a server-side apply change a field, and remove another", func(ctx SpecContext) {
		Expect(here.run(ctx, applyOnServer(`{a: "2"}`))).To(Succeed())
		Expect(onHub(ctx, &hubv1.TuningPolicy{ObjectMeta: Named("in-git")}).Labels).To(Equal(map[string]string{"a": "2"}))
		Expect(onHub(ctx, &corev1.ConfigMap{ObjectMeta: In(lab.HubNamespace, "in-git")}).Data).To(Equal(map[string]string{"a": "2"}))
	})

	It("leaves its CRDs to Helm alone, which must be able to upgrade them", func(ctx SpecContext) {
		crd := onHub(ctx, &apiextensionsv1.CustomResourceDefinition{ObjectMeta: Named("spokes.hub.hubward.dev")})
		Expect(crd.ManagedFields).To(HaveEach(Or(HaveField("Manager", "helm"), HaveField("Subresource", "status"))))
	})

	It("is not restored over again while it runs", func(ctx SpecContext) {
		Expect(here.run(ctx, "examples/backup/restore.sh hub-backup")).To(MatchError(ContainSubstring("a hub runs on this cluster")))
	})

	It("came from a folder that only its owner can read, with every kind that a hub cannot make again", func(ctx SpecContext) {
		folder, err := os.Stat(filepath.Join(string(here), "hub-backup"))
		Expect(err).NotTo(HaveOccurred())
		Expect(folder.Mode().Perm()).To(Equal(fs.FileMode(0o700)))
		kinds, err := hub.Kubectl(ctx, "api-resources", "--api-group", hubv1.GroupVersion.Group, "--output", "name")
		Expect(err).NotTo(HaveOccurred())
		script, err := os.ReadFile(filepath.Join(theLab.Source, "examples/backup/backup.sh"))
		Expect(err).NotTo(HaveOccurred())
		Expect(strings.Fields(kinds)).To(HaveEach(Or(ContainSubstring("policies."), HavePrefix("spokereports."), HavePrefix("approvals."), HavePrefix("fleetviews."),
			Satisfy(func(kind string) bool {
				return strings.Contains(string(script), strings.TrimSuffix(kind, ".hub.hubward.dev"))
			}))))
	})

	DescribeTable("has scripts that refuse", func(ctx SpecContext, command, complaint string) {
		Expect(here.run(ctx, command)).To(MatchError(ContainSubstring(complaint)))
		Expect(fs.Glob(os.DirFS(string(here)), "*")).To(ConsistOf("examples", "hub-backup"))
	},
		Entry("to overwrite a backup", "examples/backup/backup.sh hub-backup", "name a new folder"),
		Entry("a namespace with no hub", "HUBWARD_NAMESPACE=default examples/backup/backup.sh other", "found no hub in the namespace default"),
		Entry("a folder that is no backup", "examples/backup/restore.sh examples", "not a folder that backup.sh made"),
	)
})
