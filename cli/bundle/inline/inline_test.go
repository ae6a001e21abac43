package inline_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/cli/bundle/inline"
	"github.com/hubward/hubward/internal/bundle"
)

func parse(g *WithT, text string) []*bundle.Object {
	objects, err := bundle.Parse([]byte(text))
	g.Expect(err).NotTo(HaveOccurred())
	return objects
}

const secret = "---\napiVersion: v1\nkind: Secret\n"

func TestAnExportLosesWhatItsClusterSet(t *testing.T) {
	g := NewWithT(t)
	objects := parse(g, `
apiVersion: v1
kind: Service
metadata:
  {name: web, uid: u, resourceVersion: "1", creationTimestamp: null, managedFields: [], ownerReferences: [{uid: v}], labels: {a: "${cluster.name} ${HOME}"}}
spec: {clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1], type: ClusterIP}
status: {}`)
	manifests, _, _, err := inline.Split(objects, "shop", "hub")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(manifests[0].Raw).To(MatchYAML(`{apiVersion: v1, kind: Service, metadata: {name: web, labels: {a: "$${cluster.name} ${HOME}"}}, spec: {type: ClusterIP}}`))
	manifests, _, _, _ = inline.SplitWithPlaceholders(objects, "shop", "hub")
	g.Expect(string(manifests[0].Raw)).To(ContainSubstring(`"${cluster.name}`))
	g.Expect(objects[0].GetUID()).To(BeEquivalentTo("u"))
}

func TestSecretsAreSplitOut(t *testing.T) {
	g := NewWithT(t)
	manifests, refs, secrets, err := inline.Split(parse(g,
		secret+"metadata: {name: b-c, namespace: a, annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2}}\ndata: {a: eA==, b: eA==}\nstringData: {b: hunter2}\n"+
			secret+"metadata: {name: c, namespace: a-b, labels: {app: web}}\ntype: kubernetes.io/basic-auth\nstringData: {password: hunter2}\n"+
			secret+"metadata: {name: token}\ntype: kubernetes.io/service-account-token\nstringData: {token: hunter2}\n"+
			secret+"metadata: {name: empty}\ndata: {}\n"), "shop", "hub")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(secrets).To(HaveLen(2))
	g.Expect(secrets).To(HaveEach(And(HaveField("Namespace", "hub"), HaveField("Labels", HaveKeyWithValue("hubward.dev/share", "true")))))
	g.Expect(secrets[0].Name).NotTo(Equal(secrets[1].Name))
	g.Expect(secrets[0].Data).To(Equal(map[string][]byte{"a": []byte("x"), "b": []byte("hunter2")}))
	g.Expect(secrets[1].Type).To(BeEquivalentTo("kubernetes.io/basic-auth"))
	g.Expect(refs[1]).To(And(HaveField("Name", secrets[1].Name), HaveField("TargetName", "c"), HaveField("TargetNamespace", "a-b")))
	g.Expect(manifests).To(HaveLen(3))
	for _, manifest := range manifests {
		g.Expect(string(manifest.Raw)).NotTo(ContainSubstring("hunter2"))
	}

	manifests, _, _, _ = inline.Split(parse(g, secret+"metadata: {name: a}\nstringData: {a: b}"), "shop", "hub")
	g.Expect(manifests).To(HaveLen(1), "a bundle needs a manifest")
}

func TestErrorsShowNoValue(t *testing.T) {
	g := NewWithT(t)
	for text, want := range map[string]string{
		"data: {a: hunter2!}":            "Secret a: data.a is not base64; encode it, or move it to stringData",
		"stringData: {a: 1234}":          "Secret a: each value of stringData must be a string; quote numbers and booleans",
		secret + "metadata: {name: a}\n": "Secret a is given twice; remove one",
	} {
		_, _, _, err := inline.Split(parse(g, secret+"metadata: {name: a}\n"+text), "shop", "hub")
		g.Expect(err).To(MatchError(want))
	}
}
