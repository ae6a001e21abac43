package fluidos

import (
	"math/big"
	"regexp"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/internal/names"
)

// lentLabel is "true" on the nodes of which FLUIDOS makes flavors.
const lentLabel = "node-role.fluidos.eu/resources"

func convertFlavor(o *manifest.Object) {
	spec := o.At("spec")
	data := spec.At("flavorType", "typeData")
	size, cut, available := data.At("characteristics"), data.At("policies", "partitionability"), spec.At("availability")
	old := o.Kind == "Flavour"
	if old {
		size, cut, available = spec.At("characteristics"), spec.At("policy", "partitionable"), spec.At("optionalFields", "availability")
	}
	if !manifest.Take[bool](available) && !o.Failed() {
		o.Dismiss("it is not available, as after a sale, so it offers nothing")
		return
	}

	flavor := &spokev1.Flavor{Spec: spokev1.FlavorSpec{NodeSelector: nodesOf(o, size.At("architecture")), Limit: readAmounts(size, old)}}
	flavor.Spec.Partition = spokev1.Partition{
		Min:  listOf(cut.At("cpuMin"), cut.At("memoryMin"), cut.At("podsMin")),
		Step: listOf(cut.At("cpuStep"), cut.At("memoryStep"), cut.At("podsStep")),
	}
	flavor.Spec.Price = readPrice(spec.At("price"), flavor.Spec.Limit.Cpu().MilliValue())
	dropAmount(cut.At("gpuMin"), whyNoGPU)
	dropAmount(cut.At("gpuStep"), whyNoGPU)

	const whyKnown, whyLabels = "the hub knows each cluster by its certificate", "buyers select by the labels of the provider's Spoke; put it there"
	spec.At("providerID").Dismiss(whyKnown)
	spec.At("owner").Dismiss(whyKnown)
	spec.At("optionalFields", "workerID").Dismiss("nodeSelector chooses the nodes")
	spec.At("quantityAvailable").Dismiss("the provider works out what is free")
	spec.At("policy", "aggregatable").Drop("one contract may span all of a Flavor's nodes")
	spec.At("location").Drop(whyLabels)
	spec.At("networkPropertyType").Drop(whyLabels)
	data.At("properties", "networkAuthorizations").Drop("the spoke chart's discovery.egress says what a buyer's pods may reach")
	for _, key := range data.At("properties").Keys() {
		data.At("properties", key).Drop(whyLabels)
	}
	alias := ""
	if o.Namespace != "" {
		alias = names.Joined(o.Namespace, o.Name)
	}
	o.Produce(flavor, alias)
}

// nodesOf selects the node that a flavor was made of, or else all that FLUIDOS lends.
func nodesOf(o *manifest.Object, architecture manifest.Field) *metav1.LabelSelector {
	labels := map[string]string{lentLabel: "true"}
	if node := o.Owner("Node"); node != "" && len(validation.IsValidLabelValue(node)) == 0 {
		labels[corev1.LabelHostname] = node
	}
	if name := manifest.Take[string](architecture); len(validation.IsValidLabelValue(name)) > 0 {
		architecture.Refuse("must be an architecture, such as amd64 or arm64")
	} else if name != "" {
		labels[corev1.LabelArchStable] = name
	}
	o.At().Note("it lends the nodes with %s, and with them any GPUs, unless limit names those", metav1.FormatLabelSelector(&metav1.LabelSelector{MatchLabels: labels}))
	return &metav1.LabelSelector{MatchLabels: labels}
}

var (
	decimal = regexp.MustCompile(`^\d{1,12}(\.\d{1,12})?$`)

	// periods are the words that FLUIDOS's free text is likely to hold.
	periods = map[string]string{
		"hour": "1h", "hourly": "1h", "day": "1d", "daily": "1d", "week": "1w", "weekly": "1w",
		"month": "30d", "monthly": "30d", "year": "1y", "yearly": "1y",
	}
)

// readPrice shares a flavor's price among its CPUs. A price that it cannot read is
// refused, since without one the capacity would be free of charge.
func readPrice(field manifest.Field, millicores int64) *spokev1.Price {
	amount, currency, period := field.At("amount"), field.At("currency"), field.At("period")
	written := manifest.Take[string](amount)
	if written == "" {
		currency.Dismiss("there is no amount")
		period.Dismiss("there is no amount")
		return nil
	}
	text := strings.ToLower(manifest.Take[string](period))
	if duration, isWord := periods[text]; isWord {
		text = duration
	}
	length, err := model.ParseDuration(text)
	if err != nil {
		period.Refuse("must be a duration such as 1h or 30d, or a word such as hourly or monthly")
	}
	price := &spokev1.Price{Currency: strings.ToUpper(manifest.Take[string](currency)), Period: metav1.Duration{Duration: time.Duration(length)}}
	if !decimal.MatchString(written) || millicores == 0 {
		amount.Refuse(`must be a decimal number such as "0.25", in a flavor that has an amount of cpu`)
		return nil
	}
	whole, _ := new(big.Rat).SetString(written)
	price.Amount = strings.TrimSuffix(strings.TrimRight(whole.Mul(whole, big.NewRat(1000, millicores)).FloatString(9), "0"), ".")
	amount.Note("is taken as the price of the whole flavor, and becomes %s for each CPU", price.Amount)
	return price
}
