kernel void transpose(global const float *in, global float *out, const int side)
{
    const int row = get_global_id(0);
    const int column = get_global_id(1);
    out[column * side + row] = in[row * side + column];
}
