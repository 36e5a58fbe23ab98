{{/* pullPolicy, rbac and requirements repeat rules of the plain manifests, and kubewright's tests hold them equal. */}}

{{/* Takes the values, a unit's name, and the digest and tag that the chart was made for. A digest holds unless a tag is given. */}}
{{- define "kubewright.image" -}}
{{- $values := first . }}{{ $unit := index . 1 }}{{ $built := last . }}{{ $image := $values.image -}}
{{- $digest := get $image.digests $unit | default $built.digest -}}
{{- /* Values with no version were reused from a chart that kept its own images in them. */ -}}
{{- if and (not (hasKey $values "valuesVersion")) (not $image.tag) (ne (get $image.digests $unit | default $image.defaultTag) ($built.digest | default $built.tag)) -}}
{{- fail "The reused values hold an older chart's images. Use --reset-then-reuse-values in place of --reuse-values, this once." -}}
{{- end -}}
{{ trimSuffix "/" $image.repository }}/{{ $unit }}
{{- if and $digest (not $image.tag) }}@{{ $digest }}{{ else }}:{{ $image.tag | default $image.defaultTag | default $built.tag }}{{ end -}}
{{- end -}}

{{/* A tag can move, so it is pulled anew. localhost/ is no registry: such an image was loaded onto the node. */}}
{{- define "kubewright.pullPolicy" -}}
{{- $name := include "kubewright.image" . -}}
{{ (first .).image.pullPolicy | default (ternary "IfNotPresent" "Always" (or (contains "@" $name) (hasPrefix "localhost/" $name))) }}
{{- end -}}

{{/* Takes our list, the user's list, and the key that tells items apart. Gives JSON. */}}
{{- define "kubewright.mergeList" -}}
{{- $key := index . 2 -}}
{{- $taken := dict -}}
{{- range index . 1 }}{{ $_ := set $taken (toString (get . $key)) true }}{{ end -}}
{{- $kept := list -}}
{{- range index . 0 }}{{ if not (hasKey $taken (get . $key)) }}{{ $kept = append $kept . }}{{ end }}{{ end -}}
{{ concat $kept (index . 1) | toJson }}
{{- end -}}

{{/* An account's rights: Roles where watchNamespaces limits it, and a ClusterRole otherwise. "" stands for the cluster. */}}
{{- define "kubewright.rbac" -}}
{{- $grants := list (list "" .permissions.cluster) -}}
{{- range .watched | uniq | default (list "") }}{{ $grants = append $grants (list . $.permissions.watched) }}{{ end -}}
{{- $grants = concat $grants (list (list .namespace .permissions.own) (list "default" .permissions.fallback)) -}}
{{- $roles := dict -}}
{{- range $grants -}}
{{- if last . }}{{ $_ := set $roles (first .) (concat (get $roles (first .) | default (list)) (last .)) }}{{ end -}}
{{- end -}}
{{- range $namespace, $rules := $roles }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $metadata := dict "name" $.name "labels" $.labels }}
{{- if $namespace }}{{ $_ := set $metadata "namespace" $namespace }}{{ end }}
{{- with $.annotations }}{{ $_ := set $metadata "annotations" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{ toJson $rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ toJson $.name }} }
subjects:
  - { kind: ServiceAccount, name: {{ toJson $.account }}, namespace: {{ toJson $.namespace }} }
{{- end }}
{{ end -}}

{{/* Takes a label selector as text, which the values' schema has checked. Gives its requirements as JSON. */}}
{{- define "kubewright.requirements" -}}
{{- $all := list -}}
{{- range regexFindAll `[^,(]+(\([^)]*\))?` . -1 -}}
{{- $one := dict "key" (regexFind `[^\s!=]+` .) "operator" (ternary "DoesNotExist" "Exists" (contains "!" .)) -}}
{{- if regexMatch `[=(]` . -}}
{{- $_ := set $one "operator" (ternary "NotIn" "In" (regexMatch `!=|\snotin\s*\(` .)) -}}
{{- $_ := set $one "values" (regexReplaceAll `^.*[=(]|[\s)]` . "" | splitList ",") -}}
{{- end -}}
{{- $all = append $all $one -}}
{{- end -}}
{{ toJson $all }}
{{- end -}}
