from types import SimpleNamespace as Message

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ipoly_ros.errors import InputError
from ipoly_ros.io.calibration import decode_calibration
from ipoly_ros.io.point_fields import (
    FIELD_TYPES,
    decode_cloud,
    decode_depth,
)

seeded = settings(derandomize=True, deadline=None, max_examples=100)


@st.composite
def clouds(draw):
    """Return points, and a message of them in any valid layout, with noise in its padding."""
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    height, width, big = draw(st.integers(1, 4)), draw(st.integers(1, 5)), draw(st.booleans())
    points = rng.integers(0, 100, (height, width, 3)).astype(float)
    fields, offset = [], 0
    for name in draw(st.permutations(["x", "y", "z", "rgb", "normal"])):
        offset += draw(st.integers(0, 5))
        datatype, count = draw(st.sampled_from(list(FIELD_TYPES))), 3 if name == "normal" else 1
        fields.append(Message(name=name, offset=offset, datatype=datatype, count=count))
        offset += count * np.dtype(FIELD_TYPES[datatype]).itemsize
    point_step = offset + draw(st.integers(0, 7))
    row_step = width * point_step + draw(st.integers(0, 9))
    data = bytearray(rng.bytes(height * row_step))
    for field in (each for each in fields if each.name in ("x", "y", "z")):
        kind, values = (
            np.dtype("<>"[big] + FIELD_TYPES[field.datatype]),
            points[..., "xyz".index(field.name)],
        )
        if kind.kind == "f":
            values += rng.choice([0.25, np.nan, np.inf, 1e-9 * (kind.itemsize == 8)], values.shape)
        for (row, column), value in np.ndenumerate(values):
            start = row * row_step + column * point_step + field.offset
            data[start : start + kind.itemsize] = np.array(value, kind).tobytes()
    sizes = {"height": height, "width": width, "point_step": point_step, "row_step": row_step}
    fields = draw(st.permutations(fields))
    return points, Message(
        fields=fields, is_bigendian=big, is_dense=True, data=bytes(data), **sizes
    )


@seeded
@given(clouds())
def test_every_layout_decodes_to_the_same_points(case):
    points, message = case
    organised = min(message.height, message.width) > 1
    np.testing.assert_array_equal(
        decode_cloud(message), points if organised else points.reshape(-1, 3)
    )


@seeded
@given(
    clouds(),
    st.sampled_from(["height", "width", "point_step", "row_step", "offset", "datatype", "count"]),
    st.integers(0, 2**32 - 1),
)
def test_any_value_of_any_field_decodes_or_is_refused(case, name, value):
    _, message = case
    setattr(message if hasattr(message, name) else message.fields[0], name, value)
    try:
        assert decode_cloud(message).size == 3 * message.height * message.width
    except InputError as error:
        assert "\n" not in str(error)


def plain_cloud(offsets=(0, 4, 8), names="xyz", **changes):
    fields = [
        Message(name=name, offset=at, datatype=7, count=1)
        for name, at in zip(names, offsets, strict=True)
    ]
    sizes = {"height": 1, "width": 2, "point_step": 12, "row_step": 24, "data": bytes(24)}
    return Message(fields=fields, is_bigendian=False, **sizes | changes)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"data": bytes(23)}, "23 bytes"),
        ({"data": bytes(48)}, "48 bytes"),
        ({"row_step": 12, "data": bytes(12)}, "row_step"),
        ({"height": 2, "row_step": 40, "data": bytes(64)}, "64 bytes"),
        ({"names": "xyw"}, "named z"),
        ({"offsets": (0, 4, 9)}, "point_step"),
        ({"offsets": (0, 2, 8)}, "overlap"),
        ({"width": 10**9}, "limit"),
    ],
)
def test_a_malformed_cloud_is_refused_with_its_cause(changes, cause):
    with pytest.raises(InputError, match=cause):
        decode_cloud(plain_cloud(**changes))


@pytest.mark.parametrize("row_step", [0, 12, 3686400])
def test_a_stale_row_step_does_not_matter_if_the_data_has_no_room_for_padding(row_step):
    points = np.arange(6, dtype="<f4").reshape(2, 3)
    cloud = plain_cloud(row_step=row_step, data=points.tobytes())
    np.testing.assert_array_equal(decode_cloud(cloud), points)


def test_an_empty_cloud_has_no_points():
    assert decode_cloud(plain_cloud(width=0, row_step=0, data=b"")).shape == (0, 3)


def camera_info(**changes):
    region = Message(x_offset=0, y_offset=0, width=0, height=0)
    fields = {"width": 2, "height": 2, "binning_x": 0, "binning_y": 0, "roi": region, "p": [0] * 12}
    return Message(
        k=[500, 0, 100, 0, 400, 80, 0, 0, 1], d=[], distortion_model="", **fields | changes
    )


@pytest.mark.parametrize(
    ("encoding", "kind", "scale"),
    [("16UC1", "<u2", 1000), ("mono16", ">u2", 1000), ("32FC1", ">f4", 1)],
)
def test_depth_is_in_metres_whatever_the_encoding_and_padding(encoding, kind, scale):
    padded = (np.array([[0.5, 0, 9], [1.25, 2, 9]]) * scale).astype(kind)
    image = Message(height=2, width=2, step=padded[0].nbytes, data=padded.tobytes())
    image.encoding, image.is_bigendian = encoding, kind[0] == ">"
    np.testing.assert_allclose(decode_depth(image), [[0.5, 0], [1.25, 2]], 1e-6)
    np.testing.assert_allclose(decode_depth(image, 2 / scale), [[1, 0], [2.5, 4]], 1e-6)


def test_the_camera_follows_its_region_and_binning():
    region = Message(x_offset=20, y_offset=10, width=100, height=60)
    camera = decode_calibration(
        camera_info(width=200, height=160, binning_x=2, binning_y=2, roi=region)
    ).raw
    assert (camera.width, camera.height, *camera.lens) == (50, 30, 250, 200, 40, 35)
