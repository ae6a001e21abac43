package crane

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/manifest"
)

type settings = map[string]spokev1.ConfigValue

// settingsOf has Crane's settings that Hubward's recommender of that name takes.
var settingsOf = map[spokev1.RecommenderName][]string{
	spokev1.RecommenderResource: {
		"cpu-request-percentile", "cpu-request-margin-fraction", "cpu-target-utilization", "cpu-model-history-length",
		"mem-request-percentile", "mem-request-margin-fraction", "mem-target-utilization", "mem-model-history-length",
		"oom-protection", "oom-bump-ratio", "oom-history-length",
	},
	spokev1.RecommenderReplicas: {
		"cpu-percentile", "mem-percentile", "cpu-target-utilization", "mem-target-utilization", "default-min-replicas", "workload-min-replicas",
	},
	spokev1.RecommenderHPA: {
		"cpu-percentile", "default-min-replicas", "min-cpu-usage-threshold", "fluctuation-threshold",
		"min-cpu-target-utilization", "max-cpu-target-utilization", "max-replicas-factor",
	},
	spokev1.RecommenderIdleNode: {
		"cpu-request-utilization", "memory-request-utilization", "cpu-usage-utilization", "memory-usage-utilization", "cpu-percentile", "memory-percentile",
	},
	spokev1.RecommenderService: {"net-receive-bytes", "net-transfer-bytes", "net-receive-percentile", "net-transfer-percentile"},
	spokev1.RecommenderVolume:  nil,
}

// craneDefaults are those that differ from Hubward's. Crane changes no limit.
var craneDefaults = map[spokev1.RecommenderName]settings{
	spokev1.RecommenderResource: {
		"cpu-request-percentile": "0.99", "cpu-request-margin-fraction": "0.15",
		"mem-request-percentile": "0.99", "mem-request-margin-fraction": "0.15", "limits": "keep",
	},
	spokev1.RecommenderReplicas: {"default-min-replicas": "1"},
	spokev1.RecommenderHPA:      {"default-min-replicas": "1"},
}

const (
	whySamples   = "Hubward reads five-minute samples"
	whyHistogram = "Hubward takes percentiles of the samples themselves, with no histogram"
	whyRounding  = "Hubward does not round advice up to fixed sizes"
	whyReadiness = "advice does not wait for pods to be ready; automatic adoption does"
)

var whyDropped = map[string]string{
	"cpu-sample-interval": whySamples, "mem-sample-interval": whySamples,
	"cpu-histogram-bucket-size": whyHistogram, "cpu-histogram-max-value": whyHistogram,
	"mem-histogram-bucket-size": whyHistogram, "mem-histogram-max-value": whyHistogram,
	"specification": whyRounding, "specification-config": whyRounding,
	"pod-min-ready-seconds": whyReadiness, "pod-available-ratio": whyReadiness,
	"history-completion-check": "min-history-length says how much history advice needs",
	"creation-cooldown":        "min-history-length says how much history advice needs",
	"predictable":              "Hubward makes no forecasts",
	"reference-hpa":            "an existing autoscaler is always taken into account",
}

// readSettings writes what a config sets into another.
func readSettings(name spokev1.RecommenderName, config manifest.Field, into settings) {
	for _, written := range config.Keys() {
		field, key := config.At(written), written
		// An Analytics has the recommender's name before each key.
		for _, prefix := range []string{"resource.", "replicas.", "ehpa."} {
			key = strings.TrimPrefix(key, prefix)
		}
		if key == "deployment-min-replicas" {
			key = "workload-min-replicas"
		}
		if !slices.Contains(settingsOf[name], key) {
			field.Drop("%s", cmp.Or(whyDropped[key], "Hubward's "+string(name)+" has no such setting"))
		} else if field.Present() {
			into[key] = spokev1.ConfigValue(normalize(written, key, manifest.Take[string](field)))
			if strings.HasSuffix(key, "-replicas") && into[key] == "0" {
				into[key] = "1"
				field.Warn("becomes 1, since Hubward gives no advice to or on zero replicas")
			}
		}
	}
}

// normalize writes a value that Crane would parse in the one form that Hubward takes.
// It leaves any other for the schema to refuse.
func normalize(written, key, value string) string {
	switch {
	case key == "oom-protection":
		if on, err := strconv.ParseBool(value); err == nil {
			return strconv.FormatBool(on)
		}
	case strings.HasSuffix(key, "-length"):
		length, err := time.ParseDuration(value)
		if err != nil {
			days, err := model.ParseDuration(value)
			if length = time.Duration(days); err != nil {
				return value
			}
		}
		if length%time.Hour == 0 {
			return strconv.Itoa(int(length.Hours())) + "h"
		}
		return length.Round(time.Second).String()
	default:
		if number, err := strconv.ParseFloat(value, 64); err == nil {
			if written == "replicas.cpu-percentile" && number > 1 { // Under this name, Crane takes per cent.
				return strconv.FormatFloat(number/100, 'g', 12, 64)
			}
			return strconv.FormatFloat(number, 'f', -1, 64)
		}
	}
	return value
}
