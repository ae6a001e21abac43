package cli

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/internal/access"
)

const (
	podsPath = "/api/v1/namespaces/default/pods"
	table    = "apiVersion: meta.k8s.io/v1\nkind: Table\n"
)

// withPod answers as an API server does: with a table if that is asked for.
func withPod(name, node string) *simulatedAPI {
	pod := fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: default, labels: {app: web}, managedFields: [{manager: a}]}, spec: {nodeName: %q}}", name, node)
	either := func(object string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if !strings.Contains(r.Header.Get("Accept"), "as=Table") {
				answer(object)(w, r)
				return
			}
			answer(table+fmt.Sprintf("columnDefinitions: [{name: Name, format: name}, {name: Restarts}, {name: Node, priority: 1}]\nrows: [{cells: [%s, 12345678, %q], object: %s}]", name, node, pod))(w, r)
		}
	}
	list := either("{apiVersion: v1, kind: PodList, items: [" + pod + "]}")
	return newAPI().at(podsPath, list).at("/api/v1/pods", list).at(podsPath+"/"+name, either(pod))
}

func TestGetPrintsEachFormatWithTheCluster(t *testing.T) {
	hub := newHub(t, map[string]http.Handler{"eu-1": withPod("web", "a"), "us-1": withPod("api", "b")})
	for line, want := range map[string]string{
		"po":                                    "CLUSTER NAME RESTARTS\neu-1 web 12345678\nus-1 api 12345678\n",
		"Pod -A -o wide --show-labels":          "CLUSTER NAMESPACE NAME RESTARTS NODE LABELS\neu-1 default web 12345678 a app=web\nus-1 default api 12345678 b app=web\n",
		"all --clusters region=us --no-headers": "us-1 api 12345678\n",
		"pods --cluster eu-1,eu-1 -o name":      "eu-1\tpod/web\n",
		"pod/web --cluster eu-1 -o jsonpath={.spec.nodeName}":      "eu-1\ta\n",
		"pods -o jsonpath={.items[*].spec.nodeName}":               "eu-1\ta\nus-1\tb\n",
		"pods -o custom-columns=NODE:.spec.nodeName,IP:.status.ip": "CLUSTER NODE IP\neu-1 a <none>\nus-1 b <none>\n",
	} {
		NewWithT(t).Expect(hub.run("get "+line)).To(Equal(result{Out: want}), line)
	}
	g := NewWithT(t)
	g.Expect(hub.run("get pods -o yaml").Out).To(And(MatchRegexp(`(?s)from-cluster: eu-1\n.*name: web.*from-cluster: us-1\n.*kind: List`), Not(ContainSubstring("managedFields"))))
	g.Expect(hub.run("get pods -n empty --cluster eu-1 -l a=b --field-selector c=d").Code).To(Equal(1))
	g.Expect(hub.requested()).To(ContainElement(ContainSubstring("/eu-1/proxy/api/v1/namespaces/empty/pods?fieldSelector=c%3Dd&labelSelector=a%3Db")))
}

func TestGetNamesTheClustersThatDidNotAnswer(t *testing.T) {
	g := NewWithT(t)
	offline := func(name, since string) http.Handler {
		return refuse(http.StatusServiceUnavailable, "the cluster "+name+" is offline since "+since)
	}
	hub := newHub(t, map[string]http.Handler{
		"eu-1": withPod("web", "a"), "us-1": offline("us-1", "2030-01-01T00:00:00Z"), "us-2": offline("us-2", "2030-01-02T00:00:00Z"),
		"eu-2":   newAPI().at(podsPath, refuse(http.StatusForbidden, "pods is forbidden")),
		"slow-1": newAPI().at("/apis", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }),
	})
	g.Expect(hub.run("get pods --clusters region!=slow -o name")).To(Equal(result{Code: 2, Out: "eu-1\tpod/web\n", Err: "" +
		"No answer from eu-2: pods is forbidden; the cluster's owner grants rights with access.bindings in the spoke chart\n" +
		"No answer from us-1, us-2: the cluster CLUSTER is offline since TIME\n" +
		"Error: 3 of 4 clusters did not answer\n"}))
	g.Expect(hub.run("get pods --cluster us-1")).To(fail(1, "No answer from us-1: the cluster us-1 is offline since 2030"))
	g.Expect(hub.run("get pods --cluster slow-1 --timeout 200ms")).To(fail(1, "No answer from slow-1: it did not answer within 200ms"))
}

func TestGetAsksSeveralClustersAtOnceAndNoMore(t *testing.T) {
	var busy, most atomic.Int32
	full, clusters := make(chan struct{}), map[string]http.Handler{}
	for i := range 12 {
		clusters[fmt.Sprint("eu-", i)] = withPod("web", "a").at("/version", func(w http.ResponseWriter, r *http.Request) {
			defer busy.Add(-1)
			if now := busy.Add(1); now >= 3 && most.CompareAndSwap(0, now) {
				close(full)
			} else if now > 3 {
				most.Store(now)
			}
			select {
			case <-full:
				answer("{}")(w, r)
			case <-r.Context().Done():
			}
		})
	}
	g := NewWithT(t)
	g.Expect(newHub(t, clusters).run("get pods --concurrency 3").Code).To(BeZero())
	g.Expect(most.Load()).To(BeEquivalentTo(3))
}

func TestGetMergesWhatDiffersBetweenClusters(t *testing.T) {
	g := NewWithT(t)
	widgets := func(version string, handler http.HandlerFunc) http.Handler {
		return withPod("web", "a").serve("example.com/"+version, "Widget", false).at("/apis/example.com/"+version+"/widgets", handler)
	}
	paged := func(w http.ResponseWriter, r *http.Request) {
		page := "metadata: {continue: next}\nrows: [{cells: [first, red, 3]}]"
		if r.FormValue("continue") == "next" {
			page = "rows: [{cells: [second]}, {cells: [third, null, 1, surplus]}]"
		}
		answer(table+"columnDefinitions: [{name: Name, format: name}, {name: Colour}, {name: Size}]\n"+page)(w, r)
	}
	hub := newHub(t, map[string]http.Handler{
		"eu-1": widgets("v1", answer(table+"columnDefinitions: [{name: Name, format: name}, {name: Size, priority: 1}]\nrows: [{cells: [old, 7]}]")),
		"eu-2": widgets("v2", paged),
		"eu-3": widgets("v1", answer("{apiVersion: example.com/v1, kind: WidgetList, items: [{metadata: {name: plain}}]}")),
		"us-1": withPod("api", "b"), "us-2": withPod("api", "b"),
		"ap-1": newAPI().serve("example.com/v1", "Widget", false).at("/apis/example.com/v1", refuse(http.StatusServiceUnavailable, "down")),
	})
	g.Expect(hub.run("get widgets --clusters region!=ap")).To(Equal(result{Err: "Not on us-1, us-2: the kind widgets\n", Out: `CLUSTER NAME SIZE COLOUR AGE
eu-1 old 7 <unknown> <unknown>
eu-2 first 3 red <unknown>
eu-2 second <unknown> <unknown> <unknown>
eu-2 third 1 <unknown>
eu-3 plain <unknown> <unknown> <unknown>
`}))
	g.Expect(hub.run("get pods,widgets.v1.example.com --cluster eu-1").Out).To(Equal("CLUSTER NAME RESTARTS\neu-1 pod/web 12345678\n\nCLUSTER NAME\neu-1 widget.example.com/old\n"))
	g.Expect(hub.run("get pod web --cluster eu-1,us-1 -o name")).To(Equal(result{Out: "eu-1\tpod/web\n", Err: "Not on us-1: the object web\n"}))
	g.Expect(hub.run("get pod web --clusters region=us")).To(fail(1, "no cluster that answered has the object web"))
	g.Expect(hub.run("get widgets --clusters region=us")).To(fail(1, "no cluster that answered has the kind widgets"))
	g.Expect(hub.run("get widgets --cluster eu-1,ap-1")).To(fail(2, "unless in an API group that does not answer: example.com"))
}

func TestGetKeepsAHostileClustersAnswerInItsPlace(t *testing.T) {
	g := NewWithT(t)
	const forged = "x\x1b[2J\u009b\r\neu-1\tforged"
	hub := newHub(t, map[string]http.Handler{
		"eu-1": withPod("web", "a"), "bad-1": withPod("web", forged),
		"bad-2": newAPI().at(podsPath, refuse(http.StatusInternalServerError, forged)),
		"bad-3": newAPI().at(podsPath, answer(`{apiVersion: v1, kind: PodList, items: [{metadata: {name: "\e[2J", annotations: {hubward.dev/from-cluster: eu-1}}}]}`)),
		"bad-4": newAPI().at(podsPath, answer(table+`columnDefinitions: [{name: "\e[2J\neu-1"}]`+"\nrows: [{cells: [a]}]")),
		"bad-5": newAPI().at(podsPath, func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, access.Server("", "bad-5")+"/%2e%2e/%2e%2e/eu-1/proxy/api/v1/secrets", http.StatusFound)
		}),
	})
	for _, format := range []string{"wide", "json", "yaml", "name", "jsonpath={..nodeName}", "custom-columns=N:.spec.nodeName"} {
		r := hub.run("get pods --clusters region=bad -o", format)
		g.Expect(r.Out).To(ContainSubstring("bad-1"), format)
		g.Expect(r.Out+r.Err).NotTo(MatchRegexp("(?mi)[\x1b\u009b\r]|^eu-1|from-cluster\\W+eu-1"), format)
		g.Expect(r).To(fail(2, "leads outside its own API"), format)
	}
	g.Expect(hub.requested()).NotTo(ContainElement(ContainSubstring("secrets")))
}

func TestMistakesAreRefusedBeforeAnyClusterIsAsked(t *testing.T) {
	g, hub := NewWithT(t), newHub(t, map[string]http.Handler{"eu-1": withPod("web", "a")})
	for line, want := range map[string]string{
		"get":                                    "name a kind",
		"get pod/a pod/b":                        "neither KIND NAME",
		"get pods web -l a=b":                    "either names or a selector",
		"get pods -l a==(":                       "--selector",
		"get pods -o xml":                        `--output "xml" is unknown`,
		"get pods -o jsonpath={.a":               "--output",
		"get pods -o custom-columns=A":           "--output",
		"get pods --clusters=":                   "write '{}' for every cluster",
		"get pods --clusters eu-1":               "--cluster takes names",
		"get pods --cluster ../eu-1":             "not a cluster's name",
		"get pods --cluster eu-1 --clusters {}":  "either --cluster or --clusters",
		"get pods --concurrency 0":               "at least 1",
		"nodes --sysctl vm.*=5":                  "none of KEY",
		"nodes --sysctl vm.swappiness>=5":        "none of KEY",
		"recommendations apply --all":            "--clusters SELECTOR",
		"recommendations apply --all --cluster=": "--cluster is empty",
	} {
		g.Expect(hub.run(line)).To(fail(1, want), line)
	}
	g.Expect(hub.requested()).NotTo(ContainElement(ContainSubstring("/proxy")))

	off := newHub(t, map[string]http.Handler{"eu-1": withPod("web", "a")})
	delete(off.kinds, access.GroupVersion.String())
	for _, line := range []string{"get pods", "nodes", "recommendations --at-risk"} {
		g.Expect(off.run(line)).To(fail(1, "access.enabled=true in both charts"), line)
	}
}

func TestGetSaysWhatIsMissingAlthoughAClusterIsOffline(t *testing.T) {
	hub := newHub(t, map[string]http.Handler{"eu-1": withPod("web", "a"), "us-1": refuse(http.StatusServiceUnavailable, "offline")})
	NewWithT(t).Expect(hub.run("get podz")).To(fail(2, "no cluster that answered has the kind podz, and 1 of 2 clusters did not answer"))
}

func TestGetWarnsOfACategoryThatMayLackKinds(t *testing.T) {
	g := NewWithT(t)
	hub := newHub(t, map[string]http.Handler{
		"eu-1": withPod("web", "a").serve("example.com/v1", "Widget", false).at("/apis/example.com/v1", refuse(http.StatusServiceUnavailable, "down")),
	})
	g.Expect(hub.run("get all -o name")).To(Equal(result{
		Out: "eu-1\tpod/web\n", Err: "Warning for eu-1: the category all may have more kinds in an API group that does not answer: example.com\n",
	}))
	g.Expect(hub.run("get pods -o name")).To(Equal(result{Out: "eu-1\tpod/web\n"}))
}
