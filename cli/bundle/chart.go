package bundle

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/cli/values"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/release"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/yamltext"
)

// chartFlags name a chart and its values, as the helm CLI's do.
type chartFlags struct {
	name, repository, version, release string
	values, secretValues               values.Options
}

var onlyForCharts = []string{"repo", "version", "release-name", "values", "set", "set-string", "secret-values"}

func (f *chartFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.name, "chart", "", "A chart's name in --repo, or its whole address, as oci://HOST/PATH/NAME.")
	flags.StringVar(&f.repository, "repo", "", "The chart's repository, with https://, http:// or oci://.")
	flags.StringVar(&f.version, "version", "", "The chart's version, or a range such as 4.x.")
	flags.StringVar(&f.release, "release-name", "", "The name of the Helm release. By default, the policy's.")
	flags.StringSliceVar(&f.values.ValueFiles, "values", nil, "A file of the chart's values, or - for standard input. May be repeated.")
	flags.StringArrayVar(&f.values.Values, "set", nil, "A value, as for helm: key=value. May be repeated.")
	flags.StringArrayVar(&f.values.StringValues, "set-string", nil, "The same, for a value that is always a string.")
	flags.StringSliceVar(&f.secretValues.ValueFiles, "secret-values", nil, "A file of values that go into a shared Secret, and not into the policy. May be repeated.")
}

// locate returns the chart's repository and name.
func (f *chartFlags) locate() (repository, name string, _ error) {
	repository, name = f.repository, f.name
	if last := strings.LastIndex(name, "/"); repository == "" && strings.HasPrefix(name, ociScheme) {
		repository, name = name[:last], name[last+1:]
	}
	address, err := url.Parse(repository)
	switch {
	case repository == "" || strings.ContainsAny(name, `/\:@`):
		return "", "", errors.New("the hub fetches the chart, so name it as --chart NAME --repo URL, or as --chart oci://HOST/PATH/NAME, with its --version; store a local chart with helm push first")
	case err != nil || address.Host == "" || !slices.Contains([]string{"https", "http", "oci"}, address.Scheme):
		return "", "", errors.New("the repository must begin with https://, http:// or oci://, and a host")
	case address.User != nil:
		return "", "", errors.New("the repository's URL may have no login; put that in a Secret on the hub, and name it with --credentials-secret")
	case f.version == "":
		return "", "", errors.New("--chart needs --version, such as 4.12.1, or a range such as 4.x")
	}
	return repository, name, nil
}

func (c *creation) chartTemplate() (spec spokev1.BundleSpec, secrets []*corev1.Secret, err error) {
	chart := &spokev1.Chart{Version: c.chart.version, ReleaseName: c.chart.release, Remote: c.remote()}
	if chart.Repository, chart.Name, err = c.chart.locate(); err != nil {
		return spec, nil, err
	}
	if name := bundle.ReleaseName(c.name, chart); chartutil.ValidateReleaseName(name) != nil {
		return spec, nil, fmt.Errorf("%s cannot name a Helm release; pass --release-name with at most 53 lower-case letters, digits and dashes", name)
	}
	open, openErr := release.MergeValues(c.chart.values, &c.reader)
	hidden, hiddenErr := release.MergeValues(c.chart.secretValues, &c.reader)
	if err := cmp.Or(openErr, hiddenErr); err != nil {
		return spec, nil, fmt.Errorf("reading the chart's values: %w", err)
	}
	if len(open) > 0 {
		chart.Values = &runtime.RawExtension{}
		if chart.Values.Raw, err = json.Marshal(open); err != nil {
			return spec, nil, err
		}
	}
	if len(hidden) > 0 {
		file, err := yamltext.Marshal(hidden)
		if err != nil {
			return spec, nil, err
		}
		from := spokev1.ValuesSource{SecretRef: spokev1.SecretName{Name: names.Child(c.name, "values")}}
		chart.ValuesFrom = append(chart.ValuesFrom, from)
		secrets = append(secrets, &corev1.Secret{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
			ObjectMeta: metav1.ObjectMeta{Namespace: c.secretNamespace(), Name: from.SecretRef.Name, Labels: map[string]string{hubv1.ShareLabel: "true"}},
			Data:       map[string][]byte{bundle.ValuesKey(from): file},
		})
		c.warnOfPlaceholders(secrets[0])
	}
	return spokev1.BundleSpec{Chart: chart}, secrets, nil
}
