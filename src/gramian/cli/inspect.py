"""``gramian inspect``."""

from gramian.cli import options, output

_MOST_COLUMNS = 60


def inspect(model_path: options.ModelPath) -> None:
    """Show a model's settings, errors and size, or a gallery's."""
    from gramian.io.dataset import listing
    from gramian.io.model_file import load_model
    from gramian.io.rasters.pixels import dropped_bands
    from gramian.studies.columns import count_kinds, describe_columns
    from gramian.studies.galleries import refusals
    from gramian.studies.wording.summary import summarise

    model = load_model(model_path)
    layout = model.layout
    names = f": {listing(layout.feature_names)}" if layout.feature_names else ""
    features = layout.n_features and f"{layout.n_features}{names}"
    left_out = layout.dropped_positions and (
        f"the file's columns at {', '.join(map(str, layout.dropped_positions))}, counting from 0"
    )
    if model.is_gallery or model.is_verifier:
        training = {"Training rows": model.n_rows, "Features": features, "Left out": left_out}
        output.say_fields({**output.describe_gallery(model), **refusals(model), **training})
        if model.is_gallery and len(gallery := model.estimator):
            output.say("")
            people = zip(gallery.names_, gallery.counts_, strict=True)
            output.say_table([("Name", "Samples"), *people])
        return

    summary = summarise(model)
    bands = layout.bands and f"{len(layout.bands)} of {layout.n_bands}"
    if dropped := dropped_bands(layout):
        bands = f"{bands}, without {dropped}"
    output.say_fields(
        {
            "Method": model.method,
            "Estimator": ", then ".join(summary.steps),
            **output.describe_search(summary),
            "Training rows": model.n_rows,
            "Features": features,
            "Columns": summary.table and count_kinds(summary.table),
            "Left out": left_out,
            "Pictures": output.describe_pictures(layout),
            "Bands": bands,
            "Window": layout.window and f"{layout.window} x {layout.window} pixels",
            "Target": output.describe_target(layout),
            "Classes": summary.classes and f"{len(summary.classes)}: {listing(summary.classes)}",
            "Solution": summary.solution,
            "Support vectors": summary.n_support,
            "Optimality gap": summary.optimality_gap and f"{summary.optimality_gap:.3g}",
        }
    )

    if changed := summary.table and describe_columns(summary.table):
        output.say("")
        output.say_table([("Column", "Type", "Missing", "Preparation"), *changed[:_MOST_COLUMNS]])
        if len(changed) > _MOST_COLUMNS:
            output.say(f"and {len(changed) - _MOST_COLUMNS:,} more")

    if summary.image_settings:
        output.say("\nImage features")
        output.say_fields(summary.image_settings, indent="  ")

    output.say_members(summary)
    if summary.settings:
        output.say("\nSettings")
    settings = {name: output.format_setting(value) for name, value in summary.settings.items()}
    if summary.gamma and isinstance(summary.settings["gamma"], str):
        settings["gamma"] += f" ({summary.gamma:.6g})"
    if summary.gamma and summary.search:
        settings["gamma"] += f", on {summary.search.units}"
    output.say_fields(settings, indent="  ")

    share = "does not apply" if summary.support_share is None else f"{summary.support_share:.2%}"
    if summary.support_share is not None and not summary.share_is_a_bound:
        share += " (vacuous)"
    estimates = {
        "Training error": output.format_error(model.training_error, summary.regression),
        "Validation error": output.format_error(summary.validation_error, summary.regression),
        "#SV/n": share,
    }
    output.say("")
    output.say_table([list(estimates), list(estimates.values())])
