package kinds_test

import (
	"encoding/json"
	"regexp"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/charts"
	"github.com/hubward/hubward/internal/kinds"
)

func TestTheHubChartListsEveryPolicyResource(t *testing.T) {
	g := NewWithT(t)
	const file = "hub/templates/_policies.tpl"
	template, err := charts.FS.ReadFile(file)
	g.Expect(err).NotTo(HaveOccurred())
	var listed []string
	g.Expect(json.Unmarshal(regexp.MustCompile(`(?s)\[.*\]`).Find(template), &listed)).To(Succeed())

	var resources []string
	for _, kind := range kinds.All {
		plural, _ := meta.UnsafeGuessKindToResource(hubv1.GroupVersion.WithKind(kind.PolicyName))
		resources = append(resources, plural.Resource)
	}
	g.Expect(listed).To(ConsistOf(resources), "charts/%s must agree with kinds.All", file)
}

func TestTheSpokeChartCanAcceptEveryKind(t *testing.T) {
	type schema struct {
		Properties map[string]*schema `json:"properties"`
		Items      *schema            `json:"items"`
		Enum       json.RawMessage    `json:"enum"`
	}
	g := NewWithT(t)
	const file = "spoke/values.schema.json"
	data, err := charts.FS.ReadFile(file)
	g.Expect(err).NotTo(HaveOccurred())
	var values schema
	g.Expect(json.Unmarshal(data, &values)).To(Succeed())
	var listed []string
	g.Expect(json.Unmarshal(values.Properties["accept"].Properties["kinds"].Items.Enum, &listed)).To(Succeed())

	names := []string{"*"}
	for _, kind := range kinds.All {
		names = append(names, kind.Name)
	}
	g.Expect(listed).To(ConsistOf(names), "accept.kinds in charts/%s must agree with kinds.All", file)
}
